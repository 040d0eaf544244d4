infersweep_component(server PUBLIC scheduler Boost::headers PRIVATE crypto)
