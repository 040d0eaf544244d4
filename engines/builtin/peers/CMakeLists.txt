infersweep_component(peers
  SOURCES outbox.cpp prefillers.cpp protocol.cpp remote_engine.cpp router.cpp worker_port.cpp
  PUBLIC link scheduler)
