infersweep_component(fit
  SOURCES catalogue.cpp formats.cpp gguf.cpp miniature.cpp model_shape.cpp roofline.cpp warnings.cpp
  PUBLIC matrix)

# The orchestrator finds the facts at ../share/infersweep/configs from its own folder.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/infersweep)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/share/infersweep/configs
  SYMBOLIC)
