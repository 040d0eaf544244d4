infersweep_component(commands
  COLD
  PUBLIC analysis controller
  PRIVATE ci git inferencex ingest launchers report worker)
