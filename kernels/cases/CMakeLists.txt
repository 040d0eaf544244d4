infersweep_component(cases
  SOURCES
    attention_cases.cpp delta_cases.cpp dense_cases.cpp expert_cases.cpp latent_cases.cpp
    op_cases.cpp sample_cases.cpp staging.cpp steps.cpp
  PUBLIC kernels)
