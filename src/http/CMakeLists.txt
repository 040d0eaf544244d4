infersweep_component(http PUBLIC core CURL::libcurl PRIVATE platform)
