infersweep_component(matrix PUBLIC job PRIVATE crypto git http platform secrets)
