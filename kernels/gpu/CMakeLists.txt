infersweep_component(gpu
  SOURCES
    attention_op.cpp delta_op.cpp experts_op.cpp gpu_device.cpp latent_op.cpp linear_op.cpp
    measure.cpp modules.cpp products.cpp queue.cpp self_test.cpp weights.cpp
  PUBLIC kernels)
set_source_files_properties(weights.cpp PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=off")

add_subdirectory(module)
