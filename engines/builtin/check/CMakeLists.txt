infersweep_component(check
  SOURCES agreement.cpp kernel_timing.cpp mixer_timing.cpp stopwatch.cpp tiny_models.cpp
  PUBLIC model
  PRIVATE cases cpu reference)
