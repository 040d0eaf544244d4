infersweep_component(engine_cli
  SOURCES
    bench_command.cpp check_command.cpp devices.cpp doctor_command.cpp model_setup.cpp
    serve_command.cpp
  PUBLIC bench server
  PRIVATE check cpu gpu)

add_executable(infersweep-engine main.cpp)
target_link_libraries(infersweep-engine PRIVATE engine_cli CLI11::CLI11)
