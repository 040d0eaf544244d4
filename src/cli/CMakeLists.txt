infersweep_component(cli
  SOURCES
    bench_command.cpp bench_summary.cpp doctor_command.cpp eval_command.cpp flag_checks.cpp
    matrix_command.cpp matrix_table.cpp preflight.cpp result_commands.cpp result_file_commands.cpp
    run_command.cpp validate_command.cpp
  PUBLIC sweep
  PRIVATE fit)

add_executable(infersweep main.cpp)
target_link_libraries(infersweep PRIVATE cli CLI11::CLI11)
