infersweep_component(ci
  PUBLIC analysis eval recipes runners
  PRIVATE controller git inferencex ingest report)
