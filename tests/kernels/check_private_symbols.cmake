# The linker keeps one copy of a weak function for all callers. If that copy was compiled for
# AVX-512, the program crashes on any other processor.
list(FILTER OBJECTS EXCLUDE REGEX "portable")
foreach(object IN LISTS OBJECTS)
  execute_process(COMMAND ${NM} --demangle --defined-only ${object}
    OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  if(NOT symbols MATCHES " T [^\n]*_kernels")
    message(FATAL_ERROR "${object} does not define its kernel set")
  endif()
  string(REGEX MATCHALL " W [^\n]*" weak "${symbols}")
  list(FILTER weak EXCLUDE REGEX "__clang_call_terminate")
  if(weak)
    message(FATAL_ERROR "${object} exports weak functions: ${weak}")
  endif()
endforeach()
