infersweep_component(bench PUBLIC model)
