infersweep_component(platform PUBLIC Threads::Threads PRIVATE core ${CMAKE_DL_LIBS} Boost::headers)

add_subdirectory(loopback)
