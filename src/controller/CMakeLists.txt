infersweep_component(controller
  COLD
  PUBLIC channel planning terminal
  PRIVATE crypto inferencex outcome tables)
