infersweep_component(model PUBLIC model_config weights)
