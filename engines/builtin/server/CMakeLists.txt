infersweep_component(server
  SOURCES
    api.cpp completion.cpp http_server.cpp metrics.cpp output_text.cpp replies.cpp requests.cpp
    text_interface.cpp
  PUBLIC scheduler text
  PRIVATE Boost::headers)
