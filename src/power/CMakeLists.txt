infersweep_component(power
  SOURCES
    amd_smi_sensor.cpp energy.cpp nvml.cpp nvml_sensor.cpp power_log.cpp rapl_sensor.cpp recorder.cpp
    sensor.cpp
  PUBLIC base)
