# cmake -DWORDS=WORD;... -DINPUTS=FILE;... -DOUTPUT=FILE -DSOURCE=DIR -P cached_compile.cmake
#
# Runs a GPU compiler, unless the user's cache has the output of the same compiler, command and
# inputs. ccache does not keep code that is compiled only for a device.
list(GET WORDS 0 compiler)
execute_process(COMMAND ${compiler} --version OUTPUT_VARIABLE key COMMAND_ERROR_IS_FATAL ANY)
string(REPLACE ${SOURCE} "" portable_command "${WORDS}")
string(APPEND key "${portable_command}")
foreach(input IN LISTS INPUTS)
  file(SHA256 ${input} digest)
  string(APPEND key ${digest})
endforeach()
string(SHA256 key "${key}")

set(cache $ENV{XDG_CACHE_HOME})
if(NOT cache)
  set(cache $ENV{HOME}/.cache)
endif()
set(entry ${cache}/infersweep-kernels/${key})

if(EXISTS ${entry} AND NOT DEFINED ENV{CCACHE_DISABLE})
  file(COPY_FILE ${entry} ${OUTPUT})
  return()
endif()
execute_process(COMMAND ${WORDS} -o ${OUTPUT} COMMAND_ERROR_IS_FATAL ANY)

# A cache that cannot be written does not fail the build. The rename keeps half a file out of it.
string(RANDOM suffix)
execute_process(COMMAND ${CMAKE_COMMAND} -E make_directory ${cache}/infersweep-kernels ERROR_QUIET)
file(COPY_FILE ${OUTPUT} ${entry}.${suffix} RESULT copy_error)
if(NOT copy_error)
  file(RENAME ${entry}.${suffix} ${entry})
endif()
