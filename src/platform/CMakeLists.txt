infersweep_component(platform PUBLIC core Threads::Threads PRIVATE ${CMAKE_DL_LIBS} Boost::headers)

add_subdirectory(loopback)
