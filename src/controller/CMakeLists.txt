infersweep_component(controller
  COLD
  PUBLIC channel planning terminal
  PRIVATE crypto diagnosis inferencex outcome tables)
