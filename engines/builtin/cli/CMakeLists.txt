infersweep_component(engine_cli
  COLD
  PUBLIC bench ranks server terminal tuning
  PRIVATE check cpu crypto gpu mpi peers reference)

add_executable(infersweep-engine main.cpp)
target_link_libraries(infersweep-engine PRIVATE engine_cli terminal CLI11::CLI11)
target_compile_options(infersweep-engine PRIVATE -Og)
use_precompiled_headers(infersweep-engine)
