infersweep_component(samples PUBLIC job)
