infersweep_component(json
  PUBLIC nlohmann_json::nlohmann_json
  PRIVATE core platform PkgConfig::RAPIDJSON simdjson::simdjson)
