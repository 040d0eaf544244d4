infersweep_component(tuning PUBLIC model PRIVATE check)
