infersweep_component(gpu PUBLIC kernels)
set_source_files_properties(weights.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS "-O3;-ffp-contract=off")

add_subdirectory(module)
