infersweep_component(model
  SOURCES
    cache_layout.cpp capacity.cpp config.cpp families.cpp layers.cpp loader.cpp model.cpp rope.cpp
    step_buffers.cpp table_builder.cpp tensor_table.cpp
  PUBLIC kernels weights)
