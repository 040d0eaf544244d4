infersweep_component(reference PUBLIC kernels)
