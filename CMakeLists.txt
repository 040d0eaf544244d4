cmake_minimum_required(VERSION 3.22)
project(infersweep VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(INFERSWEEP_TESTS "Build the tests" ON)
option(INFERSWEEP_WERROR "Treat compiler warnings as errors" OFF)
option(INFERSWEEP_UNITY "Compile each folder as one unit; OFF makes small edits quicker" ON)
set(INFERSWEEP_SANITIZERS "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/component.cmake)

# Each folder may use only those before it.
foreach(folder
    # Both programs use these.
    src/core src/platform src/json src/crypto src/secrets src/terminal src/http src/git src/jinja
    src/text kernels/shapes src/model_config
    # These make the engine.
    kernels engines/builtin)
  add_subdirectory(${folder})
endforeach()

# The rest make the orchestrator.
get_directory_property(common_options COMPILE_OPTIONS)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # The orchestrator gains no speed from inlining its larger functions, and that is slow to compile.
  add_compile_options(-fno-inline-functions)
endif()
foreach(folder
    src/metrics src/yaml src/job src/matrix src/srt src/fit src/power src/traces src/load src/eval runners engines/recipes results
    src/diagnosis src/outcome src/channel src/planning src/launchers src/worker src/controller src/ci
    src/commands src/cli)
  add_subdirectory(${folder})
endforeach()

set_property(DIRECTORY PROPERTY COMPILE_OPTIONS ${common_options})

add_dependencies(infersweep-engine infersweep-loopback)
add_custom_target(executables DEPENDS infersweep infersweep-engine)
add_custom_target(programs DEPENDS executables gpu_modules mpi_module)
add_subdirectory(packaging)

if(INFERSWEEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
