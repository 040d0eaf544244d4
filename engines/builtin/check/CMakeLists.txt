infersweep_component(check
  SOURCES agreement.cpp kernel_timing.cpp
  PUBLIC model
  PRIVATE cases cpu reference)
