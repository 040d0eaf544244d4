add_subdirectory(plan)
infersweep_component(runners
  SOURCES
    containers/command.cpp containers/images.cpp containers/limits.cpp
    devices/core_watch.cpp    devices/gpus.cpp devices/reservation.cpp devices/watch.cpp
    launch/access.cpp    launch/deployment.cpp launch/flag_fitter.cpp launch/held_start.cpp launch/launch_meter.cpp
    launch/node.cpp launch/placement.cpp launch/process_command.cpp launch/remote_node.cpp
    launch/setup.cpp
    site/settings.cpp site/site.cpp site/site_file.cpp
    slurm/client.cpp slurm/clusters.cpp slurm/job.cpp slurm/runner.cpp slurm/step.cpp
    failure.cpp guard.cpp holdings.cpp ledger.cpp local_runner.cpp
  PUBLIC matrix plan power)
