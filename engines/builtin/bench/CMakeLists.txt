infersweep_component(bench SOURCES bench.cpp PUBLIC model)
