# shellcheck shell=bash

# make_bundle BUILD FOLDER PROGRAM...: the programs of a build tree, with their data and all their
# libraries, for a machine that has none of our packages.
make_bundle() {
  local build=$1 bundle=$2 program library
  shift 2
  mkdir -p "$bundle"/{bin,lib/{infersweep,others,cxx,libc},share/infersweep/recipes}

  for program in "$@"; do
    strip -o "$bundle/bin/$program.elf" "$build/bin/$program"
    cp scripts/lib/bundle/launcher "$bundle/bin/$program"
  done
  if compgen -G "$build/lib/infersweep/*.so" >/dev/null; then
    cp "$build"/lib/infersweep/*.so "$bundle/lib/infersweep"
  fi
  cp -r engines/recipes/{*.yaml,tuned} "$bundle/share/infersweep/recipes"
  cp -r configs "$bundle"
  ln -s ../../configs "$bundle/share/infersweep/configs"

  # The launcher says why the libraries are kept in three groups.
  while read -r library; do
    case $(basename "$library") in
      ld-linux*) cp -L "$library" "$bundle/bin/ld.so" ;;
      libc.so.*) cp -L "$(dirname "$library")"/lib{c.so.6,dl.so.2,pthread.so.0,rt.so.1} "$bundle/lib/libc" ;;
      libm.so.* | libresolv.so.*) cp -L "$library" "$bundle/lib/libc" ;;
      libstdc++.so.* | libgcc_s.so.*) cp -L "$library" "$bundle/lib/cxx" ;;
      *) cp -L "$library" "$bundle/lib/others" ;;
    esac
  done < <(ldd "${@/#/$build/bin/}" | grep -o '/[^ ]*\.so[^ ]*' | sort -u)
}
