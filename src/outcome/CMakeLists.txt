infersweep_component(outcome
  COLD
  PUBLIC eval recipes runners samples
  PRIVATE inferencex secrets tables)
