infersweep_component(sweep
  SOURCES job_run.cpp live_server.cpp model_catalogue.cpp outcome.cpp progress.cpp settings.cpp
    sweep.cpp
  PUBLIC load recipes results runners
  PRIVATE text)
