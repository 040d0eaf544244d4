infersweep_component(platform PUBLIC Threads::Threads PRIVATE core ${CMAKE_DL_LIBS})

add_subdirectory(loopback)
