infersweep_component(eval COLD PUBLIC load PRIVATE secrets)
