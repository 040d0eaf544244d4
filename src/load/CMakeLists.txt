infersweep_component(load
  SOURCES closed_loop.cpp event_reader.cpp raw_result.cpp reply_stream.cpp sse_parser.cpp
    validity.cpp workload.cpp
  PUBLIC base
  PRIVATE CURL::libcurl simdjson::simdjson)
