infersweep_component(kernels
  SOURCES coded_rows.cpp device.cpp rates.cpp tracing_device.cpp
  PUBLIC base)
set_source_files_properties(coded_rows.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-ffp-contract=off;-fno-trapping-math")

add_subdirectory(cpu)
add_subdirectory(gpu)
add_subdirectory(mpi)
add_subdirectory(reference)
add_subdirectory(cases)
