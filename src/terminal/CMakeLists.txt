infersweep_component(terminal COLD PUBLIC core platform PRIVATE secrets)
