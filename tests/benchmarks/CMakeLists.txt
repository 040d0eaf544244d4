# The two programs of scripts/bench-load.
foreach(name IN ITEMS bare-reader paced-server)
  string(REPLACE - _ source ${name}.cpp)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE terminal)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endforeach()
