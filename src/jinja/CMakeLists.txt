infersweep_component(jinja PUBLIC core PRIVATE PkgConfig::UTF8PROC)
