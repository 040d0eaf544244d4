infersweep_component(plan COLD PRIVATE core json platform)
