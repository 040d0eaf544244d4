infersweep_component(server
  SOURCES
    allowance.cpp api.cpp completion.cpp http_connection.cpp http_server.cpp metrics.cpp
    output_text.cpp replies.cpp requests.cpp text_interface.cpp
  PUBLIC scheduler text
  PRIVATE Boost::headers)
