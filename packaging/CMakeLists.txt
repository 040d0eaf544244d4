# What `cmake --install` and CPack lay out. The programs find everything from their own folder, so
# these folders are fixed and the prefix can be moved.

install(TARGETS infersweep infersweep-engine RUNTIME DESTINATION bin)
foreach(module infersweep-cuda infersweep-hip infersweep-mpi infersweep-loopback
    infersweep-with-cutlass infersweep-with-cudnn)
  if(TARGET ${module})
    install(TARGETS ${module} LIBRARY DESTINATION lib/infersweep)
  endif()
endforeach()

install(DIRECTORY ${PROJECT_SOURCE_DIR}/engines/recipes DESTINATION share/infersweep
  FILES_MATCHING PATTERN *.yaml)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/src/launchers/sandbox DESTINATION share/infersweep)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/configs DESTINATION share/infersweep)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/infersweep)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/infersweep)

foreach(program infersweep infersweep-engine)
  install(FILES completions/infersweep.bash
    DESTINATION share/bash-completion/completions RENAME ${program})
  install(FILES completions/infersweep.fish
    DESTINATION share/fish/vendor_completions.d RENAME ${program}.fish)
endforeach()
# Debian's zsh looks in the first under /usr, and in the second under /usr/local.
foreach(folder vendor-completions site-functions)
  install(FILES completions/infersweep.zsh DESTINATION share/zsh/${folder} RENAME _infersweep)
endforeach()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME infersweep-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The infersweep developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Benchmark sweeps for LLM inference")
set(CPACK_PACKAGE_DESCRIPTION
  "Expands a YAML matrix into jobs, launches an inference engine for each,\n\
measures it under load, and compares runs. It has an engine of its own.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/complete_tarball.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For the model hub, and for several ranks on CPUs.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "bubblewrap, ca-certificates, openmpi-bin")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "git, slurm-client, podman")
include(CPack)
