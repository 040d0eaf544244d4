infersweep_component(cli
  SOURCES
    bench_command.cpp bench_summary.cpp bench_vllm_flags.cpp ci_commands.cpp
    clean_command.cpp compare_command.cpp consent.cpp doctor_command.cpp
    dry_run.cpp dry_run_json.cpp dry_run_text.cpp
    eval_command.cpp flag_checks.cpp helper_roles.cpp init_command.cpp
    matrix_command.cpp matrix_table.cpp output_files.cpp
    preflight.cpp rehearsal.cpp rerun_command.cpp result_commands.cpp result_file_commands.cpp
    run_command.cpp stored_points.cpp sweep_output.cpp validate_command.cpp
  PUBLIC analysis sweep
  PRIVATE ci ingest report)

add_executable(infersweep main.cpp)
target_link_libraries(infersweep PRIVATE cli CLI11::CLI11)
