infersweep_component(cli
  SOURCES doctor_command.cpp preflight.cpp result_commands.cpp run_command.cpp validate_command.cpp
  PUBLIC sweep)

add_executable(infersweep main.cpp)
target_link_libraries(infersweep PRIVATE cli CLI11::CLI11)
