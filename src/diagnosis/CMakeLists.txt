infersweep_component(diagnosis PUBLIC runners)
