# cmake -DSOURCE=DIR -DOUTPUT=FILE -P record_commit.cmake
#
# Writes a header that names the commit of the sources. It stays untouched while that holds, so
# that nothing is rebuilt.
set(commit "")
if(EXISTS ${SOURCE}/.git)
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=*
    WORKING_DIRECTORY ${SOURCE} OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "#define INFERSWEEP_COMMIT \"${commit}\"\n")
