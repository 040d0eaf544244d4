infersweep_component(eval
  SOURCES
    gsm8k.cpp gsm8k_data.cpp gsm8k_files.cpp logprob_check.cpp python_random.cpp scoring.cpp
    thresholds.cpp
  PUBLIC load)
