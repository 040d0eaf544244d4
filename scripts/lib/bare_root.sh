# shellcheck shell=bash
# A Debian system with nothing installed, in a folder of the build tree. It needs root.
# DEBIAN_MIRROR names another mirror than Debian's own.

root=$PWD/build/bare/root

# make_root RELEASE: a fresh one at $root, with a user named tester.
make_root() {
  local archive=$PWD/build/bare/$1.tar
  ((EUID == 0)) || die "making a Debian root needs root"
  if [[ ! -f $archive ]]; then
    install_packages mmdebstrap
    mkdir -p build/bare
    mmdebstrap --quiet --variant=minbase --format=tar "$1" "$archive.part" ${DEBIAN_MIRROR:+"$DEBIAN_MIRROR"}
    mv "$archive.part" "$archive"
  fi
  rm -rf "$root"
  mkdir "$root"
  tar -xf "$archive" -C "$root" --exclude './dev/*'
  cp /etc/{hosts,resolv.conf} "$root/etc"
  # Packages then start no service.
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
  chroot "$root" useradd --create-home tester
}

# inside USER [VARIABLE=VALUE...] <SCRIPT. The mounts are in a namespace that ends with the script.
# A chroot would not do: it forbids user namespaces, and nsenter leaves it.
inside() {
  local user=$1
  shift
  # shellcheck disable=SC2016  # The inner shell expands them.
  unshare --mount bash -ec '
    root=$1
    shift
    mount --bind "$root" "$root"
    for each in dev proc sys; do mount --rbind "/$each" "$root/$each"; done
    cd "$root"
    pivot_root . mnt
    cd /
    umount --lazy mnt
    exec env --ignore-environment PATH=/usr/sbin:/usr/bin "$@"' \
    - "$root" runuser --user "$user" -- env "$@" bash -exc "cd; $(cat)" </dev/null
}

# install_inside PACKAGE...
install_inside() {
  inside root DEBIAN_FRONTEND=noninteractive <<EOF
apt-get update -qq
apt-get install -y -qq --no-install-recommends $* >/dev/null
EOF
}
