infersweep_component(model
  SOURCES
    cache_layout.cpp cache_map.cpp capacity.cpp config.cpp expert_pool.cpp families.cpp
    forward_pass.cpp host_experts.cpp layers.cpp loader.cpp model.cpp own_head.cpp rope.cpp
    shard.cpp staged_step.cpp step_buffers.cpp table_builder.cpp tensor_table.cpp
  PUBLIC kernels weights)
