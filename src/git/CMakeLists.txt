infersweep_component(git PRIVATE core platform)
