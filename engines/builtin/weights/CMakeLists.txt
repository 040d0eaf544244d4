infersweep_component(weights
  SOURCES checkpoint.cpp quantization.cpp safetensors.cpp stored_matrix.cpp synthetic.cpp
  PUBLIC kernels text
  PRIVATE Boost::headers)
set_source_files_properties(stored_matrix.cpp PROPERTIES COMPILE_OPTIONS -O3)
