infersweep_component(channel COLD PUBLIC diagnosis eval recipes samples)
