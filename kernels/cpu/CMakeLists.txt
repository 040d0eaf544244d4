# One translation unit per instruction set. Only these files get -m flags, and they must export
# no inline function that the linker could pick for other callers (a test checks).
add_library(cpu_paths OBJECT path_portable.cpp)
target_link_libraries(cpu_paths PRIVATE kernels)
# Without contraction, a sum rounds the same way in every tile shape, so a row's result does not
# depend on its batch.
target_compile_options(cpu_paths PRIVATE -O3 -ffp-contract=off)

infersweep_component(cpu
  SOURCES
    attention_plan.cpp cpu_device.cpp latent_op.cpp linear_op.cpp measure.cpp packing.cpp paths.cpp
    routing.cpp streams.cpp
    $<TARGET_OBJECTS:cpu_paths>
  PUBLIC kernels)
target_include_directories(cpu_paths PRIVATE $<TARGET_PROPERTY:cpu,INTERFACE_INCLUDE_DIRECTORIES>)
set_source_files_properties(packing.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS "-O3;-ffp-contract=off")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  target_sources(cpu_paths PRIVATE path_avx2.cpp path_avx512.cpp)
  set_source_files_properties(path_avx2.cpp PROPERTIES COMPILE_OPTIONS "-mavx2;-mfma")
  set_source_files_properties(path_avx512.cpp PROPERTIES COMPILE_OPTIONS
    "-mfma;-mavx512f;-mavx512bw;-mavx512dq;-mavx512vl;-mavx512vnni;-mavx512bf16")
endif()
