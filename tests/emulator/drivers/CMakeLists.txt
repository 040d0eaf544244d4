# Libraries with the vendors' names, which put the emulator behind the real modules. A test selects
# them with LD_LIBRARY_PATH.

function(add_stand_in target file_name version)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PRIVATE stand_in_gpu)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${file_name} SUFFIX .so.${version})
  add_dependencies(stand_in_drivers ${target})
endfunction()

add_custom_target(stand_in_drivers)
add_library(stand_in_gpu SHARED gpu.cpp)
target_link_libraries(stand_in_gpu PUBLIC emulator)
target_compile_definitions(stand_in_gpu PRIVATE KERNEL_FOLDER="${PROJECT_BINARY_DIR}/gpu")

add_stand_in(stand_in_cuda libcuda 1 calls.cpp)
target_compile_definitions(stand_in_cuda PRIVATE STANDS_IN_FOR_CUDA)
add_stand_in(stand_in_hip libamdhip64 7 calls.cpp)
add_stand_in(stand_in_cublas_lt libcublasLt 13 blas_lt.cpp)
target_compile_definitions(stand_in_cublas_lt PRIVATE STANDS_IN_FOR_CUDA)
add_stand_in(stand_in_hipblas_lt libhipblaslt 1 blas_lt.cpp)
add_stand_in(stand_in_nccl libnccl 2 nccl.cpp)
add_stand_in(stand_in_rccl librccl 1 nccl.cpp)

add_stand_in(asan_first libasan-first 1 asan_first.cpp)
target_link_options(asan_first PRIVATE -Wl,-z,initfirst)
