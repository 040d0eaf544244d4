infersweep_component(mpi SOURCES mpi_comm.cpp PUBLIC kernels)

add_custom_target(mpi_module)
set(module_folder ${PROJECT_BINARY_DIR}/lib/infersweep)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND)
  add_library(infersweep-mpi MODULE module.cpp)
  target_include_directories(infersweep-mpi PRIVATE ${PROJECT_BINARY_DIR}/include/kernels)
  target_link_libraries(infersweep-mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(infersweep-mpi PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${module_folder})
  add_dependencies(mpi_module infersweep-mpi)
else()
  message(NOTICE "MPI was not found, so the engine will run only one rank on CPUs")
  file(REMOVE ${module_folder}/libinfersweep-mpi.so)
endif()
