infersweep_component(recipes
  SOURCES
    cast.cpp document.cpp effects.cpp evaluate.cpp expression.cpp functions.cpp layer.cpp planner.cpp
    process_plan.cpp recipe.cpp recipe_book.cpp scope.cpp templates.cpp trial.cpp value.cpp
    variables.cpp
  PUBLIC matrix plan)

# The orchestrator finds the recipes at ../share/infersweep/recipes from its own folder.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/infersweep)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/share/infersweep/recipes
  SYMBOLIC)
