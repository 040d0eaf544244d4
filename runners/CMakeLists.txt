add_subdirectory(plan)
infersweep_component(runners
  COLD
  FOLDERS containers devices launch site slurm
  PUBLIC matrix plan power
  PRIVATE crypto http secrets terminal)
