infersweep_component(channel COLD PUBLIC eval recipes runners samples)
