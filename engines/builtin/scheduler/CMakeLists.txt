infersweep_component(scheduler SOURCES engine.cpp engine_thread.cpp scheduler.cpp PUBLIC model)
