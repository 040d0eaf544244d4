infersweep_component(model
  SOURCES
    capacity.cpp config.cpp loader.cpp model.cpp rope.cpp step_buffers.cpp tensor_table.cpp
  PUBLIC kernels weights)
