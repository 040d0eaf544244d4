infersweep_component(launchers COLD PUBLIC planning PRIVATE crypto git matrix terminal)

# The orchestrator finds the sandbox's scripts at ../share/infersweep/sandbox from its own folder.
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/sandbox ${PROJECT_BINARY_DIR}/share/infersweep/sandbox
  SYMBOLIC)
