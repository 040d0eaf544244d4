infersweep_component(commands
  PUBLIC analysis controller
  PRIVATE ci git inferencex ingest report worker)
