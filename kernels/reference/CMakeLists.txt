infersweep_component(reference
  SOURCES
    reference_attention.cpp reference_delta.cpp reference_device.cpp
    reference_route.cpp reference_sample.cpp
  PUBLIC kernels)
