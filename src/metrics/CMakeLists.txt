infersweep_component(metrics PUBLIC json)
