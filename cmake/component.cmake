# infersweep_component(NAME [SOURCES file... | FOLDERS folder...] [PUBLIC target...]
#                      [PRIVATE target...])
#
# Makes the current folder a static library whose headers are included as "NAME/header.hpp". Without
# SOURCES it has every .cpp file of the folder and of FOLDERS, except a program's main.cpp.
# Each component has an include root of its own, holding only a link to its folder, so a file can
# include just the components that its target links: a wrong-way include fails to build.
function(infersweep_component name)
  cmake_parse_arguments(ARG "" "" "SOURCES;FOLDERS;PUBLIC;PRIVATE" ${ARGN})
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)

  if(NOT ARG_SOURCES)
    list(TRANSFORM ARG_FOLDERS APPEND /*.cpp)
    file(GLOB ARG_SOURCES CONFIGURE_DEPENDS *.cpp ${ARG_FOLDERS})
    list(FILTER ARG_SOURCES EXCLUDE REGEX "/main\\.cpp$")
  endif()
  add_library(${name} STATIC ${ARG_SOURCES})
  target_include_directories(${name} PUBLIC ${root})
  target_link_libraries(${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()
