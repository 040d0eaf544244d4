infersweep_component(link PUBLIC platform PRIVATE crypto)
