infersweep_component(git COLD PRIVATE core platform)
