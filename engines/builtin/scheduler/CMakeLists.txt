infersweep_component(scheduler
  SOURCES engine.cpp engine_thread.cpp generation.cpp handover.cpp page_pool.cpp scheduler.cpp
  PUBLIC executor)
