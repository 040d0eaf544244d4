# Our adapters to CUTLASS and cuDNN, which the CUDA module loads if they lie beside it. Each takes
# over a minute to compile, so they are built only on request.

set(INFERSWEEP_GPU_LIBRARY_HEADERS "" CACHE STRING
  "Folders with cutlass/cutlass.h, cudnn_frontend.h and cudnn.h; empty builds no adapter")

set(cutlass_adapter ${module_folder}/libinfersweep-with-cutlass.so)
set(cudnn_adapter ${module_folder}/libinfersweep-with-cudnn.so)

if(INFERSWEEP_GPU_LIBRARY_HEADERS AND cuda_targets)
  set(hints HINTS ${INFERSWEEP_GPU_LIBRARY_HEADERS} ${cuda_include} NO_CACHE)
  find_path(cutlass_include cutlass/cutlass.h ${hints})
  find_path(frontend_include cudnn_frontend.h ${hints})
  find_path(cudnn_include cudnn.h ${hints})
  find_library(static_cudart cudart_static HINTS ${cuda_root} PATH_SUFFIXES lib64 lib NO_CACHE REQUIRED)
endif()

if(cutlass_include AND sm_90 IN_LIST cuda_targets)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/cutlass.o)
  list(TRANSFORM kernel_includes PREPEND -I OUTPUT_VARIABLE includes)
  set(inputs cutlass.cu ../libraries.hpp ../module/vendor_library.hpp)
  list(TRANSFORM inputs PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  add_custom_command(OUTPUT ${object}
    COMMAND ${nvcc} -c -gencode=arch=compute_90a,code=sm_90a -ccbin ${CMAKE_CXX_COMPILER} -std=c++17
      -O3 -DNDEBUG --expt-relaxed-constexpr -Xcompiler=-fPIC,-fvisibility=hidden ${includes}
      -isystem ${cutlass_include} ${CMAKE_CURRENT_SOURCE_DIR}/cutlass.cu -o ${object}
    DEPENDS ${inputs}
    COMMENT "Building the adapter to CUTLASS"
    VERBATIM)
  add_library(infersweep-with-cutlass MODULE ${object})
  set_target_properties(infersweep-with-cutlass PROPERTIES LINKER_LANGUAGE CXX)
  list(APPEND adapters infersweep-with-cutlass)
else()
  file(REMOVE ${cutlass_adapter})
endif()

if(frontend_include AND cudnn_include)
  add_library(infersweep-with-cudnn MODULE cudnn.cpp)
  target_include_directories(infersweep-with-cudnn PRIVATE ${kernel_includes})
  target_include_directories(infersweep-with-cudnn SYSTEM PRIVATE
    ${frontend_include} ${cudnn_include} ${cuda_include})
  target_compile_definitions(infersweep-with-cudnn PRIVATE CUDNN_FRONTEND_SKIP_JSON_LIB)
  target_compile_options(infersweep-with-cudnn PRIVATE -O1)
  list(APPEND adapters infersweep-with-cudnn)
else()
  if(frontend_include)
    message(WARNING "cudnn.h was not found, so the adapter to cuDNN is not built; see docs/gpu.md")
  endif()
  file(REMOVE ${cudnn_adapter})
endif()

foreach(adapter IN LISTS adapters)
  target_link_libraries(${adapter} PRIVATE ${static_cudart} ${CMAKE_DL_LIBS})
  set_target_properties(${adapter} PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${module_folder})
  add_dependencies(gpu_modules ${adapter})
endforeach()
