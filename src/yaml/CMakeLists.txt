infersweep_component(yaml PUBLIC core json PRIVATE platform PkgConfig::YAML)
