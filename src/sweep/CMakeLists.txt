infersweep_component(sweep
  SOURCES
    job_run.cpp live_server.cpp model_catalogue.cpp outcome.cpp progress.cpp provenance.cpp
    stored_job.cpp sweep.cpp
  PUBLIC eval load recipes results runners)
