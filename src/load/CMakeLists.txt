infersweep_component(load PUBLIC job power text PRIVATE secrets Boost::headers simdjson::simdjson)
