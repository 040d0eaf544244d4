infersweep_component(support COLD PUBLIC scheduler model text Catch2::Catch2 rapidcheck
  PRIVATE cpu)

set(INFERSWEEP_REFERENCE_DATA ${PROJECT_SOURCE_DIR}/../shared/inferencex CACHE PATH
  "InferenceX's configs and its program's outputs; tests that need them skip without")
set(INFERSWEEP_TEST_PYTHON ${PROJECT_SOURCE_DIR}/.venv-test/bin/python CACHE FILEPATH
  "A Python with the packages that scripts/test names; that script makes it")
set_property(SOURCE fixtures.cpp PROPERTY COMPILE_DEFINITIONS
  SOURCE_FOLDER="${PROJECT_SOURCE_DIR}"
  REFERENCE_DATA="${INFERSWEEP_REFERENCE_DATA}"
  TEST_PYTHON="${INFERSWEEP_TEST_PYTHON}")
