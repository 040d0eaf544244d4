infersweep_component(job PUBLIC metrics yaml PRIVATE secrets)
