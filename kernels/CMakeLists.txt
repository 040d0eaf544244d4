infersweep_component(kernels SOURCES device.cpp PUBLIC base)

add_subdirectory(cpu)
add_subdirectory(reference)
add_subdirectory(cases)
