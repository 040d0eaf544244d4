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
set(INFERSWEEP_SANITIZERS "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/component.cmake)

add_subdirectory(src/base)
add_subdirectory(src/text)

add_subdirectory(kernels)
add_subdirectory(engines/builtin)

add_subdirectory(src/matrix)
add_subdirectory(src/fit)
add_subdirectory(src/power)
add_subdirectory(src/load)
add_subdirectory(src/eval)
add_subdirectory(runners)
add_subdirectory(engines/recipes)
add_subdirectory(results)
add_subdirectory(src/sweep)
add_subdirectory(src/cli)

add_custom_target(programs DEPENDS infersweep infersweep-engine gpu_modules)

if(INFERSWEEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
