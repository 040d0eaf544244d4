infersweep_component(base
  SOURCES
    clock.cpp connection.cpp diagnostics.cpp error.cpp file_lock.cpp files.cpp git.cpp http_client.cpp interrupt.cpp
    job_token.cpp json.cpp json_records.cpp log_file.cpp machine.cpp mapped_memory.cpp modules.cpp
    network.cpp poller.cpp process.cpp process_family.cpp process_table.cpp python_json.cpp
    scratch_folder.cpp secret_files.cpp secret_names.cpp secrets.cpp sha256.cpp shared_library.cpp standard_input.cpp statistics.cpp
    status_line.cpp strings.cpp supervisor.cpp tcp.cpp thread_pool.cpp url.cpp utf8.cpp version.cpp
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE CURL::libcurl OpenSSL::Crypto PkgConfig::UTF8PROC ${CMAKE_DL_LIBS})

# Also at configure time, so that the linters find the header before any build.
set(commit_header ${CMAKE_CURRENT_BINARY_DIR}/source_commit.hpp)
set(record_commit ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_header}
  -P ${PROJECT_SOURCE_DIR}/cmake/record_commit.cmake)
execute_process(COMMAND ${record_commit})
add_custom_target(source_commit COMMAND ${record_commit} BYPRODUCTS ${commit_header}
  COMMENT "Looking up the commit")
add_dependencies(base source_commit)
set_source_files_properties(version.cpp PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}
  COMPILE_DEFINITIONS INFERSWEEP_VERSION="${PROJECT_VERSION}")
