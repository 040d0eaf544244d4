infersweep_component(peers PUBLIC link scheduler)
