infersweep_component(traces PUBLIC job text PRIVATE crypto platform simdjson::simdjson)
