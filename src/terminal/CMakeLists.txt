infersweep_component(terminal COLD PUBLIC platform PRIVATE secrets)
