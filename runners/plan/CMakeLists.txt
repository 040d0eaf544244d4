infersweep_component(plan COLD PRIVATE json platform)
