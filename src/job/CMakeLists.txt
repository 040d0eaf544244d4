infersweep_component(job PUBLIC yaml PRIVATE secrets)
