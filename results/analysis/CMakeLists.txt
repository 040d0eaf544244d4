infersweep_component(analysis PUBLIC fit store tables PRIVATE git inferencex Boost::headers)
