infersweep_component(core
  PUBLIC fmt::fmt
  PRIVATE Boost::headers ICU_headers PkgConfig::UTF8PROC simdjson::simdjson)

# Also at configure time, so that the linters find the header before any build.
set(commit_header ${CMAKE_CURRENT_BINARY_DIR}/source_commit.hpp)
set(record_commit ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_header}
  -P ${PROJECT_SOURCE_DIR}/cmake/record_commit.cmake)
execute_process(COMMAND ${record_commit})
add_custom_target(source_commit COMMAND ${record_commit} BYPRODUCTS ${commit_header}
  COMMENT "Looking up the commit")
add_dependencies(core source_commit)
set_source_files_properties(version.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}
  COMPILE_DEFINITIONS INFERSWEEP_VERSION="${PROJECT_VERSION}")
