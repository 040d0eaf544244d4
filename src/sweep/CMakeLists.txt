infersweep_component(sweep
  SOURCES
    agenda.cpp container_access.cpp diagnosis.cpp dispatch.cpp fleet.cpp job_plan.cpp job_run.cpp
    launch.cpp live_server.cpp mailbox.cpp model_catalogue.cpp outcome.cpp progress.cpp
    provenance.cpp resume.cpp scheduler.cpp stored_job.cpp sweep.cpp worker.cpp
  PUBLIC eval load recipes results runners)
