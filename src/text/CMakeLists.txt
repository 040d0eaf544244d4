infersweep_component(text
  PUBLIC http json
  PRIVATE crypto platform PkgConfig::PCRE2 PkgConfig::UTF8PROC)
