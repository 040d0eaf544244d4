find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)
include(Catch)

add_subdirectory(support)

add_library(test_main STATIC main.cpp)
target_link_libraries(test_main PUBLIC support)
target_compile_options(test_main PRIVATE -O0)

add_subdirectory(benchmarks)
add_subdirectory(emulator)
add_subdirectory(fuzz)
add_subdirectory(gpu)

add_executable(infersweep-tests
  base/json_files_test.cpp
  base/process_test.cpp
  base/text_test.cpp
  base/wire_test.cpp
  ci/changelog_test.cpp
  ci/github_test.cpp
  ci/sweep_test.cpp
  ci/trimming_test.cpp
  cli/dry_run_test.cpp
  cli/help_test.cpp
  cli/inferencex_test.cpp
  cli/init_test.cpp
  cli/install_test.cpp
  cli/load_block_test.cpp
  cli/matrix_test.cpp
  cli/process_test.cpp
  cli/rehearsal_test.cpp
  cli/replay_sweep_test.cpp
  cli/results_test.cpp
  cli/run_test.cpp
  cli/teardown_test.cpp
  controller/policy_test.cpp
  engine/checkpoint_files_test.cpp
  engine/checkpoint_test.cpp
  engine/devices_test.cpp
  engine/exposure_test.cpp
  engine/families_test.cpp
  engine/formats_test.cpp
  engine/fp8_cache_test.cpp
  engine/frozen_test.cpp
  engine/invariance_test.cpp
  engine/offload_test.cpp
  engine/parity_test.cpp
  engine/perplexity_test.cpp
  engine/prefix_policy_test.cpp
  engine/prefix_test.cpp
  engine/rank_protocol_test.cpp
  engine/ranks_test.cpp
  engine/reference_parity_test.cpp
  engine/refusals_test.cpp
  engine/reply_parser_test.cpp
  engine/request_fields_test.cpp
  engine/sampling_test.cpp
  engine/scheduler_test.cpp
  engine/server_limits_test.cpp
  engine/server_refusals_test.cpp
  engine/server_test.cpp
  engine/shard_test.cpp
  engine/speculation_test.cpp
  engine/steering_test.cpp
  engine/tool_calls_test.cpp
  engine/windows_test.cpp
  engine/workers_test.cpp
  engines/readiness_test.cpp
  engines/versions_test.cpp
  eval/gate_test.cpp
  eval/logprob_test.cpp
  eval/scoring_test.cpp
  fuzz/replay_test.cpp
  kernels/modelled_avx512.cpp
  kernels/ops_test.cpp
  launchers/import_test.cpp
  launchers/sandbox_test.cpp
  launchers/tuning_text_test.cpp
  load/bench_test.cpp
  load/connection_test.cpp
  load/gateways_test.cpp
  load/output_counts_test.cpp
  load/headers_test.cpp
  load/metrics_test.cpp
  load/pacing_test.cpp
  load/prompts_test.cpp
  load/proxy_test.cpp
  load/records_test.cpp
  load/replay_test.cpp
  load/sessions_test.cpp
  load/stream_test.cpp
  load/vllm_flags_test.cpp
  matrix/axes_test.cpp
  matrix/config_test.cpp
  matrix/fit_test.cpp
  matrix/idle_settings_test.cpp
  matrix/miniature_test.cpp
  matrix/rows_test.cpp
  power/energy_test.cpp
  recipes/agentic_test.cpp
  recipes/dynamo_test.cpp
  recipes/engines_test.cpp
  recipes/inferencex_test.cpp
  recipes/language_test.cpp
  recipes/launching_test.cpp
  recipes/recipe_test.cpp
  recipes/srt_reference_test.cpp
  recipes/site_launcher_test.cpp
  recipes/srt_test.cpp
  recipes/tuning_test.cpp
  results/across_test.cpp
  results/agentic_test.cpp
  results/aggregate_test.cpp
  results/clients_test.cpp
  results/compare_test.cpp
  results/durability_test.cpp
  results/gate_test.cpp
  results/ingest_test.cpp
  results/ranking_test.cpp
  results/recipe_page_test.cpp
  results/significance_test.cpp
  results/store_test.cpp
  runners/container_test.cpp
  runners/dependencies_test.cpp
  runners/dynamo_launch_test.cpp
  runners/devices_test.cpp
  runners/diagnosis_test.cpp
  runners/needs_test.cpp
  runners/dynamo_access_test.cpp
  runners/mock_label_test.cpp
  runners/policy_test.cpp
  runners/requests_test.cpp
  runners/secrets_test.cpp
  runners/site_test.cpp
  runners/stored_runs_test.cpp
  runners/traces_test.cpp
  runners/true_numbers_test.cpp
  slurm/builtin_test.cpp
  slurm/clusters_test.cpp
  slurm/launcher_test.cpp
  slurm/layouts_test.cpp
  slurm/running_test.cpp
  slurm/trouble_test.cpp
  text/added_tokens_test.cpp
  text/chat_requests_test.cpp
  text/chat_template_test.cpp
  text/families_test.cpp
  text/hub_test.cpp
  text/jinja_test.cpp
  text/tiktoken_test.cpp
  text/tokenizer_test.cpp
  traces/lanes_test.cpp
  traces/plans_test.cpp
  traces/reading_test.cpp)
target_link_libraries(infersweep-tests PRIVATE
  test_main analysis bench cases ci cpu fuzz gpu peers ranks reference scheduler server
  controller crypto diagnosis inferencex launchers tables worker)

# scripts/check-traps runs it once for each mistake.
add_executable(reference-parity-tests EXCLUDE_FROM_ALL engine/reference_parity_test.cpp)
target_link_libraries(reference-parity-tests PRIVATE test_main reference)
target_compile_options(reference-parity-tests PRIVATE -O0)

add_library(nvidia-ml SHARED power/stand_in_nvml.cpp)
set_target_properties(nvidia-ml PROPERTIES SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/nvml)
add_dependencies(infersweep-tests programs nvidia-ml)

# Tests spend their time in the product, so their own code is not worth optimising.
target_compile_options(infersweep-tests PRIVATE -O0)
set_target_properties(infersweep-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 14)
set_source_files_properties(kernels/modelled_avx512.cpp PROPERTIES
  COMPILE_OPTIONS "-O1;-ffp-contract=off;-Wno-psabi")

# scripts/test runs three tests at once, of which only two may need a core (cores.json). The third
# is one of those that mostly wait for a deadline. Their cost makes them start first.
set(waiting SKIP_RETURN_CODE 77 RESOURCE_LOCK waiting COST 1000)
catch_discover_tests(infersweep-tests TEST_SPEC "~[alone]~[one-cluster]~[waits]"
  PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_GROUPS cores:1)
catch_discover_tests(infersweep-tests TEST_SPEC "[waits]" PROPERTIES ${waiting})
# One process runs these, so that Slurm boots once for them all.
add_test(NAME "sweeps under Slurm" COMMAND infersweep-tests "[one-cluster]")
set_tests_properties("sweeps under Slurm" PROPERTIES ${waiting} TIMEOUT 900)
# These measure for long enough that a test beside them would rightly make their samples invalid.
catch_discover_tests(infersweep-tests TEST_SPEC "[alone]"
  PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL TRUE)

add_test(NAME "the report works in a browser"
  COMMAND ${INFERSWEEP_TEST_PYTHON}
          ${CMAKE_CURRENT_SOURCE_DIR}/browser/report_test.py $<TARGET_FILE:infersweep>)
set_tests_properties("the report works in a browser" PROPERTIES RESOURCE_GROUPS cores:1)

add_test(NAME "the manual's links and commands work"
  COMMAND ${INFERSWEEP_TEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/manual/commands_test.py
          $<TARGET_FILE_DIR:infersweep>)
# Its gate compares two equal engines, which a test beside it could make look different.
set_tests_properties("the manual's links and commands work" PROPERTIES RUN_SERIAL TRUE)

add_test(NAME "vector kernels export no shared inline function"
  COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} "-DOBJECTS=$<TARGET_OBJECTS:cpu_paths>"
          -P ${CMAKE_CURRENT_SOURCE_DIR}/kernels/check_private_symbols.cmake)
