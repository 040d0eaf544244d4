infersweep_component(fit COLD PUBLIC matrix PRIVATE model_config platform)

# The orchestrator finds the facts at ../share/infersweep/configs from its own folder.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/infersweep)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/share/infersweep/configs
  SYMBOLIC)
