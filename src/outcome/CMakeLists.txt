infersweep_component(outcome
  COLD
  PUBLIC diagnosis eval inferencex recipes samples
  PRIVATE secrets tables)
