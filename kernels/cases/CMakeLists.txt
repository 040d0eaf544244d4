infersweep_component(cases PUBLIC kernels PRIVATE core)
