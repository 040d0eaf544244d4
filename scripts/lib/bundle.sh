# shellcheck shell=bash

# make_bundle BUILD FOLDER PROGRAM...: the programs of a build tree, with their data and all their
# libraries, for a machine that has none of our packages.
make_bundle() {
  local build=$1 bundle=$2 program
  shift 2
  mkdir -p "$bundle"/{bin,lib/infersweep,share/infersweep/recipes}

  for program in "$@"; do
    strip -o "$bundle/bin/$program" "$build/bin/$program"
  done
  if compgen -G "$build/lib/infersweep/*.so" >/dev/null; then
    cp "$build"/lib/infersweep/*.so "$bundle/lib/infersweep"
  fi
  cp -r engines/recipes/{*.yaml,parts,srt,tuned} "$bundle/share/infersweep/recipes"
  cp -r configs "$bundle"
  ln -s ../../configs "$bundle/share/infersweep/configs"
  packaging/carry-libraries "$bundle"
}
