infersweep_component(server
  SOURCES
    allowance.cpp api.cpp chat_prompt.cpp completion.cpp http_connection.cpp http_server.cpp
    metrics.cpp output_text.cpp replies.cpp request_fields.cpp requests.cpp sampling_defaults.cpp
    text_interface.cpp
  PUBLIC scheduler text
  PRIVATE Boost::headers)
