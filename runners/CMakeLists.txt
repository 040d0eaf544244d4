add_subdirectory(plan)
infersweep_component(runners SOURCES local_runner.cpp runner.cpp PUBLIC plan)
