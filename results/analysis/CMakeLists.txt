infersweep_component(analysis PUBLIC fit store tables PRIVATE git platform Boost::headers)
