infersweep_component(worker
  COLD
  PUBLIC channel outcome planning
  PRIVATE diagnosis fit inferencex terminal)
