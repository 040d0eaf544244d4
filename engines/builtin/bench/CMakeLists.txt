infersweep_component(bench SOURCES bench.cpp costs.cpp perplexity.cpp PUBLIC model)
