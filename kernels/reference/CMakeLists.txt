infersweep_component(reference SOURCES reference_device.cpp reference_sample.cpp PUBLIC kernels)
