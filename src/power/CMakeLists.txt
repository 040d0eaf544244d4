infersweep_component(power PUBLIC json platform PRIVATE core)
