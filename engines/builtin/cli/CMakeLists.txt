infersweep_component(engine_cli
  SOURCES
    bench_command.cpp check_command.cpp devices.cpp doctor_command.cpp model_flags.cpp
    model_setup.cpp perplexity_command.cpp rank_command.cpp route_command.cpp serve_command.cpp
    serving.cpp
  PUBLIC bench ranks server
  PRIVATE check cpu gpu mpi peers)

add_executable(infersweep-engine main.cpp)
target_link_libraries(infersweep-engine PRIVATE engine_cli CLI11::CLI11)
