infersweep_component(sweep
  SOURCES
    agenda.cpp container_access.cpp diagnosis.cpp dispatch.cpp error_watch.cpp file_digest.cpp
    flag_check.cpp fleet.cpp health_watch.cpp idle_settings.cpp job_hashes.cpp job_plan.cpp
    job_run.cpp launch.cpp launch_secrets.cpp launcher_results.cpp live_server.cpp log_signs.cpp
    mailbox.cpp model_catalogue.cpp outcome.cpp own_samples.cpp progress.cpp provenance.cpp
    readiness.cpp resume.cpp run_claim.cpp run_folder.cpp scheduler.cpp search.cpp sent_prompts.cpp
    served_model.cpp server_labels.cpp stored_job.cpp sweep.cpp telemetry.cpp topology_check.cpp
    traces.cpp worker.cpp
  PUBLIC eval fit load recipes results runners)
