infersweep_component(weights PUBLIC kernels text PRIVATE Boost::headers)
set_source_files_properties(stored_matrix.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS -O3)
