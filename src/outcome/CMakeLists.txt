infersweep_component(outcome
  COLD
  PUBLIC diagnosis eval recipes samples
  PRIVATE inferencex secrets tables)
