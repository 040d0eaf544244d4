infersweep_component(planning
  COLD
  PUBLIC eval recipes runners secrets store
  PRIVATE crypto fit inferencex model_config outcome terminal)
