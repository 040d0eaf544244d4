infersweep_component(terminal PUBLIC core platform PRIVATE secrets)
