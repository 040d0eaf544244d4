infersweep_component(diagnosis COLD PUBLIC runners)
