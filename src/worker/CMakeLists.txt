infersweep_component(worker COLD PUBLIC channel outcome planning PRIVATE fit inferencex terminal)
