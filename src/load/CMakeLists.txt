infersweep_component(load PUBLIC job power text traces
  PRIVATE crypto secrets Boost::headers simdjson::simdjson)
