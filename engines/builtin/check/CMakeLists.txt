infersweep_component(check PUBLIC model PRIVATE cases cpu reference)
