infersweep_component(check COLD PUBLIC cases model PRIVATE cpu reference)
