#!/usr/bin/env bash
# Usage: cluster.sh serve FOLDER | on FOLDER HOST COMMAND... | pids|crash|boot FOLDER HOST
# A real Slurm cluster on one machine, for root. The hosts login, n1 and n2 each have a network, a
# name and mounts of their own, so nothing listens on the machine's. A node has four stand-in GPUs.
#   serve  starts it, makes FOLDER/ready, and takes it down when standard input ends
#   on     runs a command on a host
#   pids   lists a host's processes
#   crash  kills them all
#   boot   starts a host's Slurm daemon
set -euo pipefail

action=$1
folder=$2
shift 2
export SLURM_CONF=$folder/slurm.conf
export PATH=$PATH:/usr/sbin:/sbin

# An idle process keeps each host's namespaces alive.
holder_of() {
  cat "$folder/$1.holder"
}

on() {
  local host=$1
  shift
  exec nsenter --target "$(holder_of "$host")" --net --uts --mount env --chdir="$PWD" "$@"
}

pids() {
  local holder
  holder=$(holder_of "$1")
  pgrep --ns "$holder" --nslist uts --runstates D,R,S,T | grep -vx "$holder" || true
}

crash() {
  local victims
  while mapfile -t victims < <(pids "$1") && ((${#victims[@]} > 0)); do
    kill -KILL "${victims[@]}" 2>/dev/null || true
    sleep 0.02
  done
}

boot() {
  local daemon=(slurmd -N "$1")
  [[ $1 != login ]] || daemon=(slurmctld)
  # Its first process ends before the second leaves our group, which our caller may then kill.
  (on "$1" setsid --wait "${daemon[@]}" </dev/null >>"$folder/$1.out" 2>&1)
}

make_host() {
  local host=$1 address=$2
  # shellcheck disable=SC2016  # The inner shell expands these.
  unshare --net --uts --mount sh -ec 'hostname "$1"; mount --bind "$2/hosts" /etc/hosts
    ip link set lo up; echo $$ >"$2/$1.holder"; exec sleep infinity' sh "$host" "$folder" &
  until [[ -s $folder/$host.holder ]]; do
    kill -0 $!
    sleep 0.01
  done
  if [[ $host == login ]]; then
    (on login ip link add eth0 type bridge)
  else
    (on login ip link add "to-$host" up master eth0 type veth peer name eth0 netns $!)
  fi
  (on "$host" ip address add "$address/24" dev eth0)
  (on "$host" ip link set eth0 up)
}

write_configuration() {
  printf '%s\n' '127.0.0.1 localhost' '10.88.0.1 login' '10.88.0.2 n1' '10.88.0.3 n2' >"$folder/hosts"
  mkdir "$folder"/{state,n1,n2}
  for index in 0 1 2 3; do
    mknod "$folder/gpu$index" c 1 3
  done
  echo "Name=gpu Type=standin File=$folder/gpu[0-3]" >"$folder/gres.conf"
  sed "s|@FOLDER@|$folder|g" "$(dirname "$0")/slurm.conf" >"$SLURM_CONF"
  mungekey --create --keyfile "$folder/munge.key"
}

take_down() {
  local host
  for host in n1 n2 login; do
    if [[ -s $folder/$host.holder ]]; then
      crash "$host"
      kill "$(holder_of "$host")"
    fi
  done
}

serve() {
  trap take_down EXIT
  write_configuration
  make_host login 10.88.0.1
  make_host n1 10.88.0.2
  make_host n2 10.88.0.3
  (on login munged --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
    --pid-file "$folder/munge.pid" --log-file "$folder/munge.log" --seed-file "$folder/munge.seed")
  for host in login n1 n2; do
    boot "$host"
  done
  until [[ $(on login sinfo --noheader --partition main --format '%D %t') == '2 idle' ]]; do
    ((SECONDS < 50))
    sleep 0.1
  done
  touch "$folder/ready"
  cat >/dev/null
}

case $action in
  serve) serve ;;
  on) on "$@" ;;
  pids) pids "$@" ;;
  crash) crash "$@" ;;
  boot) boot "$@" ;;
  *) exit 2 ;;
esac
