infersweep_component(check COLD PUBLIC model PRIVATE cases cpu reference)
