infersweep_component(ingest PUBLIC platform store PRIVATE inferencex)
