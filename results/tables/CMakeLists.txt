infersweep_component(tables PUBLIC samples PRIVATE inferencex)
