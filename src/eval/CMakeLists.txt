infersweep_component(eval PUBLIC load PRIVATE secrets)
