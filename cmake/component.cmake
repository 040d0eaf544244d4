file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(precompiled PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
# A header of our own here would put the clone's path into every unit, and so defeat ccache.
target_precompile_headers(precompiled PRIVATE
  <algorithm> <filesystem> <functional> <future> <map> <optional> <random> <set> <span> <string>
  <unordered_map> <vector> <fmt/format.h> <nlohmann/json.hpp>)

function(use_precompiled_headers target)
  target_link_libraries(${target} PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
  target_precompile_headers(${target} REUSE_FROM precompiled)
endfunction()

# infersweep_component(NAME [COLD] [SOURCES file... | FOLDERS folder...] [PUBLIC target...]
#                      [PRIVATE target...])
#
# Makes the current folder a static library whose headers are included as "NAME/header.hpp". Without
# SOURCES it has every .cpp file of the folder and of FOLDERS, except a program's main.cpp.
# Each component has an include root of its own, holding only a link to its folder, so a file can
# include just the components that its target links: a wrong-way include fails to build.
#
# COLD marks code whose speed nobody waits for. It is barely optimised, and compiles in half the time.
function(infersweep_component name)
  cmake_parse_arguments(ARG "COLD" "" "SOURCES;FOLDERS;PUBLIC;PRIVATE" ${ARGN})
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)

  if(NOT ARG_SOURCES)
    list(TRANSFORM ARG_FOLDERS APPEND /*.cpp)
    file(GLOB ARG_SOURCES CONFIGURE_DEPENDS *.cpp ${ARG_FOLDERS})
    list(FILTER ARG_SOURCES EXCLUDE REGEX "/main\\.cpp$")
  endif()
  if(NOT ARG_SOURCES)
    add_library(${name} INTERFACE)
    target_include_directories(${name} INTERFACE ${root})
    return()
  endif()
  add_library(${name} STATIC ${ARG_SOURCES})
  target_include_directories(${name} PUBLIC ${root})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  use_precompiled_headers(${name})
  if(ARG_COLD)
    target_compile_options(${name} PRIVATE -Og)
  endif()
endfunction()
