infersweep_component(matrix
  SOURCES
    appended_rows.cpp axes.cpp changelog.cpp changelog_json.cpp changelog_rows.cpp
    config.cpp config_fields.cpp config_rules.cpp evals.cpp expand.cpp inputs.cpp
    job.cpp load_block.cpp load_headers.cpp load_option_forms.cpp load_options.cpp
    load_request_fields.cpp node_sweep.cpp offload.cpp overrides.cpp problems.cpp rehearsal.cpp
    row_json.cpp rows.cpp runners_file.cpp schema.cpp schema_json.cpp thousands_check.cpp yaml_events.cpp
    yaml_node.cpp yaml_reader.cpp
  PUBLIC base
  PRIVATE PkgConfig::YAML)
