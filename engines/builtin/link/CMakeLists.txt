infersweep_component(link PUBLIC core platform PRIVATE crypto)
