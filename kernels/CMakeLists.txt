infersweep_component(kernels PUBLIC platform)
set_source_files_properties(coded_rows.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-trapping-math")

add_subdirectory(cpu)
add_subdirectory(gpu)
add_subdirectory(mpi)
add_subdirectory(reference)
add_subdirectory(cases)
