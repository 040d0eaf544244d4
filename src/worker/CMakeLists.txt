infersweep_component(worker
  PUBLIC channel outcome planning
  PRIVATE diagnosis fit inferencex terminal)
