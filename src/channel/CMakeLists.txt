infersweep_component(channel PUBLIC eval recipes runners samples)
