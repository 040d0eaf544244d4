infersweep_component(engine_cli
  PUBLIC bench ranks server terminal
  PRIVATE check cpu crypto gpu mpi peers)

add_executable(infersweep-engine main.cpp)
target_link_libraries(infersweep-engine PRIVATE engine_cli terminal CLI11::CLI11)
