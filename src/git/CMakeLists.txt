infersweep_component(git COLD PRIVATE platform)
