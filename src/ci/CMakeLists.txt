infersweep_component(ci
  COLD
  PUBLIC analysis eval recipes runners
  PRIVATE controller git inferencex ingest report)
