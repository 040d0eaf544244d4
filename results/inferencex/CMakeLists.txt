infersweep_component(inferencex PUBLIC samples PRIVATE power secrets)
