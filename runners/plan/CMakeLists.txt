infersweep_component(plan PRIVATE core json platform)
