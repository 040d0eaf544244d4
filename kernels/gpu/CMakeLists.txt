infersweep_component(gpu
  SOURCES
    attention_op.cpp gpu_device.cpp linear_op.cpp measure.cpp modules.cpp queue.cpp self_test.cpp
    weights.cpp
  PUBLIC kernels)
set_source_files_properties(weights.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")

add_subdirectory(module)
