infersweep_component(reference PUBLIC kernels PRIVATE core)
