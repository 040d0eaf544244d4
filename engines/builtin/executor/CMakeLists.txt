infersweep_component(executor PUBLIC model)
