infersweep_component(power PUBLIC metrics platform PRIVATE core)
