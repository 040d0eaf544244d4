infersweep_component(job PUBLIC metrics yaml PRIVATE platform secrets)
