infersweep_component(link SOURCES link.cpp listener.cpp PUBLIC base)
