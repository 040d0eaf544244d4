infersweep_component(ingest
  SOURCES
    client_labels.cpp client_requests.cpp client_result.cpp earlier_imports.cpp ingest.cpp json_objects.cpp
    lm_eval_folder.cpp rows.cpp sources.cpp
  PUBLIC results)
