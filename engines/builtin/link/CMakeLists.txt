infersweep_component(link SOURCES heartbeat.cpp link.cpp listener.cpp PUBLIC base)
