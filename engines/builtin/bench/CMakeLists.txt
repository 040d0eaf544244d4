infersweep_component(bench SOURCES bench.cpp costs.cpp PUBLIC model)
