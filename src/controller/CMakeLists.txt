infersweep_component(controller
  PUBLIC channel planning terminal
  PRIVATE crypto diagnosis inferencex outcome tables)
