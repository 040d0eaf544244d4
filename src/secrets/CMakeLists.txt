infersweep_component(secrets PUBLIC json PRIVATE platform)
