find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory, two clones share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE_PROGRAM})
endif()

# Only the kernels gain from -O3, and they ask for it themselves.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Designated initialisers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  # GCC 12 sees an overlap in "literal" + std::string that is not there.
  add_compile_options(-Wno-restrict)
endif()
if(INFERSWEEP_WERROR)
  add_compile_options(-Werror)
endif()

if(INFERSWEEP_SANITIZERS)
  add_compile_options(
    -fsanitize=${INFERSWEEP_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${INFERSWEEP_SANITIZERS})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Instrumentation blinds this analysis; the Release build keeps it.
    add_compile_options(-Wno-maybe-uninitialized)
    if(INFERSWEEP_SANITIZERS STREQUAL thread)
      # TSan ignores Asio's fences, which can only make it report more.
      add_compile_options(-Wno-tsan)
    endif()
  endif()
endif()
