infersweep_component(ranks
  SOURCES
    follower.cpp heartbeat_responder.cpp launcher.cpp protocol.cpp rank_group.cpp rank_links.cpp
    rank_service.cpp
  PUBLIC executor link)
