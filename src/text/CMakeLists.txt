infersweep_component(text
  PUBLIC http jinja json
  PRIVATE crypto platform OpenSSL::Crypto PkgConfig::PCRE2 PkgConfig::UTF8PROC)

# The bundled chat templates become rows of a table, each with its file's name and text.
file(GLOB templates CONFIGURE_DEPENDS chat_formats/*.jinja)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
set(rows "")
foreach(path IN LISTS templates)
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} source)
  string(APPEND rows "{\"${name}\", R\"jinja(${source})jinja\"},\n")
endforeach()
file(CONFIGURE OUTPUT generated/chat_formats.inc CONTENT "@rows@" @ONLY)
target_include_directories(text PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
