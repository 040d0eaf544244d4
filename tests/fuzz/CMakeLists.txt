infersweep_component(fuzz COLD
  SOURCES
    config_target.cpp engine_message_target.cpp ingest_target.cpp request_target.cpp
    safetensors_target.cpp sse_target.cpp channel_target.cpp target.cpp tokenizer_target.cpp
    srt_target.cpp template_target.cpp trace_target.cpp
  PUBLIC core platform
  PRIVATE ingest peers ranks report server channel crypto planning)
set_property(SOURCE target.cpp PROPERTY COMPILE_DEFINITIONS SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

if(INFERSWEEP_SANITIZERS MATCHES fuzzer)
  add_executable(fuzzer fuzzer.cpp)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzzer OBJECT fuzzer.cpp)  # So that every build compiles and lints it.
endif()
target_link_libraries(fuzzer PRIVATE fuzz)
