infersweep_component(power COLD PUBLIC metrics platform)
