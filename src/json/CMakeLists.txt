infersweep_component(json
  PUBLIC nlohmann_json::nlohmann_json
  PRIVATE core platform simdjson::simdjson)
