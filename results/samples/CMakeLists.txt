infersweep_component(samples PUBLIC job PRIVATE secrets)
