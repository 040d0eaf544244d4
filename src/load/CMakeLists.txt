infersweep_component(load
  SOURCES
    benchmark.cpp client.cpp curl_transport.cpp event_reader.cpp file_prompts.cpp latencies.cpp
    model_text.cpp prompt_counter.cpp prompt_ledger.cpp random_prompts.cpp raw_result.cpp reply_stream.cpp
    request_body.cpp server.cpp silent_events.cpp socket_transport.cpp sse_parser.cpp throughput.cpp
    validity.cpp worker.cpp workload.cpp
  PUBLIC matrix power text
  PRIVATE Boost::headers CURL::libcurl simdjson::simdjson)
