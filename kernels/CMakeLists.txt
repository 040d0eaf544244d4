infersweep_component(kernels SOURCES device.cpp rates.cpp tracing_device.cpp PUBLIC base)

add_subdirectory(cpu)
add_subdirectory(gpu)
add_subdirectory(reference)
add_subdirectory(cases)
