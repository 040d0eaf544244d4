infersweep_component(scheduler PUBLIC executor)
