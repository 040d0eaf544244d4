infersweep_component(ranks PUBLIC executor link PRIVATE crypto)
