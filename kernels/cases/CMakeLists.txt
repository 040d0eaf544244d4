infersweep_component(cases
  SOURCES attention_cases.cpp dense_cases.cpp op_cases.cpp sample_cases.cpp staging.cpp
  PUBLIC kernels)
