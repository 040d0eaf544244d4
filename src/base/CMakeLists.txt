infersweep_component(base
  SOURCES
    clock.cpp error.cpp files.cpp http_client.cpp interrupt.cpp json.cpp json_records.cpp
    machine.cpp mapped_memory.cpp poller.cpp ports.cpp process.cpp python_json.cpp
    shared_library.cpp statistics.cpp status_line.cpp strings.cpp tcp.cpp thread_pool.cpp url.cpp
    utf8.cpp version.cpp
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE CURL::libcurl PkgConfig::UTF8PROC ${CMAKE_DL_LIBS})
set_source_files_properties(version.cpp PROPERTIES
  COMPILE_DEFINITIONS INFERSWEEP_VERSION="${PROJECT_VERSION}")
