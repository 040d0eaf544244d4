infersweep_component(model_config PUBLIC json shapes PRIVATE text)
