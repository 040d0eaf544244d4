# Each file wraps one vendor library under the same private names, so they are compiled apart.
set(CMAKE_UNITY_BUILD OFF)

# The loadable modules. Kernels are compiled to plain code objects, one for each target and build,
# and embedded. A module's host code is ordinary C++ that links to nothing of the vendor's.

include(${PROJECT_SOURCE_DIR}/cmake/gpu_toolchains.cmake)

# One cheap target for each chip's tile primitives, so that all can be checked without whole modules.
add_custom_target(gpu_probes)
add_custom_target(gpu_modules)

function(add_probes vendor)
  foreach(target IN LISTS ${vendor}_known_targets)
    compile_kernels(${vendor} ${target} probes probes.cu object)
    list(APPEND objects ${object})
    if(target MATCHES "sm_120|gfx942")
      compile_kernels(${vendor} ${target} narrow narrow.cu object)
      list(APPEND objects ${object})
    endif()
  endforeach()
  add_custom_target(${vendor}_probes DEPENDS ${objects})
  add_dependencies(gpu_probes ${vendor}_probes)
endfunction()

function(add_module vendor targets)
  list(SORT targets COMPARE NATURAL)
  foreach(target IN LISTS targets)
    compile_kernels(${vendor} ${target} native kernels.cu native)
    compile_kernels(${vendor} ${target} portable kernels.cu portable -DINFERSWEEP_PORTABLE_TILES)
    list(APPEND objects ${native} ${portable})
    string(APPEND embeds "EMBED(native_${target}, \"${native}\")\n")
    string(APPEND embeds "EMBED(portable_${target}, \"${portable}\")\n")
    string(APPEND entries "{\"${target}\", native_${target}, portable_${target}}, ")
  endforeach()
  set(images ${CMAKE_CURRENT_BINARY_DIR}/images_${vendor}.cpp)
  configure_file(images.cpp.in ${images} @ONLY)
  set_source_files_properties(${images} PROPERTIES OBJECT_DEPENDS "${objects}")

  set(name infersweep-${vendor})
  add_library(${name} MODULE
    blas_lt.cpp driver_${vendor}.cpp entry.cpp library_search.cpp nccl.cpp optional_libraries.cpp
    vendor_runtime.cpp ${images}
    ${PROJECT_SOURCE_DIR}/src/platform/shared_library.cpp)
  target_include_directories(${name} PRIVATE ${kernel_includes} ${PROJECT_BINARY_DIR}/include/platform)
  target_link_libraries(${name} PRIVATE ${vendor}_headers ${CMAKE_DL_LIBS})
  cmake_path(GET ${vendor}_include PARENT_PATH toolkit)
  target_compile_definitions(${name} PRIVATE INFERSWEEP_TOOLKIT="${toolkit}")
  # ccache cannot see the files that .incbin reads.
  set_target_properties(${name} PROPERTIES
    CXX_COMPILER_LAUNCHER ""
    CXX_VISIBILITY_PRESET hidden
    INSTALL_RPATH $ORIGIN
    BUILD_WITH_INSTALL_RPATH ON
    LIBRARY_OUTPUT_DIRECTORY ${module_folder})
  add_dependencies(gpu_modules ${name})
endfunction()

set(module_folder ${PROJECT_BINARY_DIR}/lib/infersweep)
foreach(vendor cuda hip)
  if(${vendor}_found)
    add_probes(${vendor})
  endif()
  if(${vendor}_targets)
    message(NOTICE "Building the ${vendor} module for ${${vendor}_targets}")
    add_module(${vendor} "${${vendor}_targets}")
  else()
    # One left from an earlier configuration would no longer follow the sources.
    file(REMOVE ${module_folder}/libinfersweep-${vendor}.so)
  endif()
endforeach()

# For scripts/inspect-kernels, which must not read objects that an earlier configuration left.
get_property(objects GLOBAL PROPERTY gpu_objects)
list(JOIN objects "\n" lines)
file(WRITE ${PROJECT_BINARY_DIR}/gpu/objects.txt "${lines}")

add_subdirectory(../adapters adapters)
