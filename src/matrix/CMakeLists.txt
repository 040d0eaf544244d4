infersweep_component(matrix
  SOURCES config.cpp config_schema.cpp expand.cpp job.cpp problems.cpp schema.cpp yaml_node.cpp
    yaml_reader.cpp
  PUBLIC base
  PRIVATE yaml-cpp::yaml-cpp)
