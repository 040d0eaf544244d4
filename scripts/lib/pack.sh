# shellcheck shell=bash

# Writes what is built in build/ to build/packages, as a tarball and, where it can be made, a .deb.
pack() {
  local generators=TGZ
  install_packages dpkg-dev file
  if command -v dpkg-shlibdeps >/dev/null; then
    generators+=';DEB'
  fi
  rm -rf build/packages
  cpack --config build/CPackConfig.cmake -G "$generators" >&2
  rm -rf build/packages/_CPack_Packages
}
