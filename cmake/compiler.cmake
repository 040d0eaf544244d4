find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With a base directory, all clones share their objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE_PROGRAM})
endif()

# Most of a small file's time goes to its headers and their templates, so a folder's files are
# compiled together. Private names must therefore be unique within a folder. A file with options of
# its own is compiled alone.
set(CMAKE_UNITY_BUILD ${INFERSWEEP_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# Only the kernels gain from -O3, and they ask for it themselves.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

# Designated initialisers leave members at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  # GCC 12 sees an overlap in "literal" + std::string that is not there.
  add_compile_options(-Wno-restrict)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC takes each file of a folder's unit for a header, in which a private type would be a mistake.
  add_compile_options(-Wno-subobject-linkage)
  # GCC collects its own garbage less often if it may first take this many KiB.
  add_compile_options(--param=ggc-min-heapsize=600000)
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
