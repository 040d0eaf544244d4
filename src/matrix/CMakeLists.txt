infersweep_component(matrix
  SOURCES
    axes.cpp config.cpp config_fields.cpp config_rules.cpp evals.cpp expand.cpp inputs.cpp
    job.cpp load_block.cpp load_options.cpp node_sweep.cpp offload.cpp overrides.cpp problems.cpp
    row_json.cpp rows.cpp runners_file.cpp schema.cpp schema_json.cpp yaml_events.cpp
    yaml_node.cpp yaml_reader.cpp
  PUBLIC base
  PRIVATE PkgConfig::YAML)
