infersweep_component(model PUBLIC weights)
