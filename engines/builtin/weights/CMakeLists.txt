infersweep_component(weights
  SOURCES checkpoint.cpp safetensors.cpp synthetic.cpp
  PUBLIC kernels text
  PRIVATE Boost::headers)
