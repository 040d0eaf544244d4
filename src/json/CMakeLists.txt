infersweep_component(json
  PUBLIC nlohmann_json::nlohmann_json
  PRIVATE platform PkgConfig::RAPIDJSON simdjson::simdjson)
