infersweep_component(cases PUBLIC kernels)
