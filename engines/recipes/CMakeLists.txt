infersweep_component(recipes COLD PUBLIC job plan srt PRIVATE matrix platform)

# The orchestrator finds the recipes at ../share/infersweep/recipes from its own folder.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/infersweep)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/share/infersweep/recipes
  SYMBOLIC)
