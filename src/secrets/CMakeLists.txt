infersweep_component(secrets PUBLIC json PRIVATE core platform)
