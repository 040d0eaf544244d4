infersweep_component(kernels SOURCES device.cpp rates.cpp PUBLIC base)

add_subdirectory(cpu)
add_subdirectory(gpu)
add_subdirectory(reference)
add_subdirectory(cases)
