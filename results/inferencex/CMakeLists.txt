infersweep_component(inferencex PUBLIC power samples PRIVATE secrets)
