infersweep_component(planning
  PUBLIC eval recipes runners secrets store
  PRIVATE crypto fit inferencex outcome tables terminal)
