infersweep_component(ingest
  SOURCES ingest.cpp json_objects.cpp lm_eval_folder.cpp rows.cpp sources.cpp
  PUBLIC results)
