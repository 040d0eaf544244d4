# shellcheck shell=bash
# The system packages that each script needs, by their Debian names, and how to install them.

# "a|b" is satisfied by either, and installs the first that the distribution has.
# shellcheck disable=SC2034  # The scripts that source this file use the lists.
{
  build_packages=(
    g++ cmake ninja-build pkg-config ccache ca-certificates
    libboost-dev\|libboost1.81-dev libcli11-dev libcurl4-openssl-dev\|libcurl4-gnutls-dev libfmt-dev
    libpcre2-dev libsimdjson-dev libsqlite3-dev libssl-dev libutf8proc-dev libyaml-dev
    libicu-dev libjs-chart.js nlohmann-json3-dev rapidjson-dev libopenmpi-dev openmpi-bin
  )
  test_packages=(
    libboost-context-dev\|libboost-context1.81-dev libcatch2-dev\|catch2 librapidcheck-dev python3-venv
    chromium\|chromium-browser chromium-driver\|chromium-chromedriver fonts-dejavu-core git
    procps curl bubblewrap
  )
  # For the tests that need root.
  cluster_packages=(
    slurmctld slurmd slurm-client slurm-wlm-basic-plugins libpmix-dev munge iproute2 nginx-light
    podman runc
  )
  hip_packages=(
    clang-22\|clang-21\|clang-20 lld-22\|lld-21\|lld-20 llvm-22\|llvm-21\|llvm-20 libamdhip64-dev
  )
  lint_packages=(clang-format-19 clang-tidy-22 libclang-rt-22-dev node-typescript shellcheck python3-venv git)
}

say() {
  printf '%s\n' "$*" >&2
}

die() {
  say "error: $*"
  exit 1
}

is_installed() {
  local package
  for package in ${1//|/ }; do
    if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]]; then
      return 0
    fi
  done
  return 1
}

first_available() {
  local package
  for package in ${1//|/ }; do
    if [[ $(LC_ALL=C apt-cache policy "$package") =~ Candidate:\ [0-9] ]]; then
      break
    fi
  done
  printf '%s\n' "$package"
}

# On Debian and Ubuntu, says what is missing and installs it. Elsewhere, names what is needed.
install_packages() {
  if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    say "This is not Debian or Ubuntu, so nothing is installed for you. If the next step fails,"
    say "install your system's equivalents of these packages:"
    say "  ${*%%|*}"
    return
  fi

  local choice missing=() packages=() as_root=()
  for choice in "$@"; do
    is_installed "$choice" || missing+=("$choice")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      die "packages are missing and there is no sudo. As root, run: apt-get install ${missing[*]%%|*}"
    as_root=(sudo)
  fi
  say "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]%%|*}"
  # One broken third-party source fails the update, though what we need may be there.
  "${as_root[@]}" apt-get update -qq >&2 || say "warning: apt-get update failed; going on"
  for choice in "${missing[@]}"; do
    packages+=("$(first_available "$choice")")
  done
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=300 "${packages[@]}" >&2
}

# install_python_packages FOLDER REQUIREMENT...: a virtual environment, remade when the list changes.
install_python_packages() {
  local folder=$1
  shift
  if [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]]; then
    return
  fi
  say "Installing with pip into $folder: $*"
  python3 -m venv --clear "$folder"
  "$folder/bin/pip" install --quiet --disable-pip-version-check "$@" >&2
  printf '%s\n' "$*" >"$folder/installed"
}

# Puts a program that Debian lacks on the PATH, from conda-forge if it is not there already.
install_conda_program() {
  local folder=$PWD/.venv-$1
  if ! command -v "$1" >/dev/null && [[ ! -x $folder/bin/$1 ]]; then
    command -v micromamba >/dev/null || die "install $1, or micromamba, which then installs it"
    say "Installing with micromamba into $folder: $1"
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$1" >&2
  fi
  PATH=$PATH:$folder/bin
}
