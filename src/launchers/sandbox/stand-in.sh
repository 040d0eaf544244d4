#!/bin/bash -p
# Takes the place of each program that it is linked as. It records the call, and answers as far as a
# script needs in order to go on. With -p, bash does not trace this file.

name=${0##*/}
words=("$0" "$@")
input=""
files=()
PATH=/usr/bin:/bin

# A record is a count and then the fields, which recording.cpp reads. Process ids count up from 1
# in the sandbox, so they order the calls.
record() {
  local environment fields file is_read=false
  [[ -p /dev/stdout ]] && is_read=true
  mapfile -d '' environment </proc/$$/environ
  fields=("$1" "$is_read" "$PWD" "$input" "${#words[@]}" "${words[@]}"
    "${#files[@]}" "${files[@]}" "${#environment[@]}" "${environment[@]}")
  printf -v file '/import/calls/%08d' $$
  printf '%s\0' "${fields[@]}" >"$file"
}

stop_script() {
  record "$1"
  kill -KILL 0
}

has_word() {
  local pattern word
  for word in "${words[@]:1}"; do
    for pattern; do
      # shellcheck disable=SC2053  # The argument is a pattern.
      [[ $word == $pattern ]] && return 0
    done
  done
  return 1
}

# Without job control, bash makes a command in the background ignore SIGINT.
is_in_background() {
  [[ -n $(trap -p INT) ]]
}

serve() {
  local path text
  while IFS= read -r -d '' path; do
    IFS= read -r -d '' -n 1048576 text <"$path"
    files+=("$path" "$text")
  done < <(find / /usr/local -xdev -path /import -prune -o -type f -writable -print0)
  record server
  echo "${words[*]}" >>/import/servers
  echo "Application startup complete. The server is fired up and ready to roll!"
  exec sleep infinity
}

# A server is first a shell that is about to run, then a stand-in until it has recorded itself, and
# `sleep` from then on. Its state is read first, so that it cannot pass from one to the next unseen.
await_servers() {
  local process state line turn
  for ((turn = 0; turn < 200; turn++)); do
    for process in /proc/[0-9]*; do
      read -r state 2>/dev/null <"$process/stat" || continue
      mapfile -d '' line 2>/dev/null <"$process/cmdline" || continue
      if [[ $process != /proc/$$ && ($state == *") "[RD]* || ${line[1]-} == -p) ]]; then
        sleep 0.005
        continue 2
      fi
    done
    return
  done
}

fetch() {
  local word url="" port turn
  for word; do
    [[ $word == *://* || $word =~ ^(localhost|127\.0\.0\.1|0\.0\.0\.0): ]] && url=$word
  done
  [[ $url =~ ^(http://)?(localhost|127\.0\.0\.1|0\.0\.0\.0):([0-9]+)(/|$) ]] || stop_script network
  port=${BASH_REMATCH[3]}
  for ((turn = 0; turn < 200; turn++)); do
    [[ -f /import/servers && $(</import/servers) =~ [^0-9]$port([^0-9]|$) ]] && break
    sleep 0.005
  done
  # Engines listen on these unless they are told otherwise. Any other port is none of the script's.
  if ((turn == 200)) && [[ $port != @(8000|8888|30000) ]]; then stop_script network; fi
  [[ -f /import/servers ]] || exit 7
  record request
  if has_word '*%{http_code}*'; then
    printf 200
  elif [[ $url == */v1/models ]]; then
    echo "{\"data\": [{\"id\": \"${MODEL-}\"}]}"
  fi
}

download() {
  [[ ${1-} == download ]] || return 0
  local id="" folder="" kind=model
  shift
  while (($# > 0)); do
    case $1 in
      --local-dir) folder=${2-} && shift ;;
      --local-dir=*) folder=${1#*=} ;;
      --repo-type) kind=${2-} && shift ;;
      --repo-type=*) kind=${1#*=} ;;
      --revision | --cache-dir | --token | --max-workers) shift ;;
      -*) ;;
      *) id=${id:-$1} ;;
    esac
    shift
  done
  folder=${folder:-/models/hub/$id}
  input="$kind $id $folder"
  record download
  [[ -e $folder/config.json ]] || { mkdir -p "$folder" && cp /models/served/* "$folder"; }
  echo "$folder"
}

# A virtual environment is for the script's own load client, so its programs do not set up an image.
make_environment() {
  mkdir -p "$1/bin"
  cp -P /import/bin/{python,python3,pip,hf,aiperf} "$1/bin"
  touch "$1/bin/activate"
}

set_up() {
  if has_word --help -h; then
    echo "--break-system-packages"
  elif has_word --version -V show list freeze; then
    record question
    return "$INFERSWEEP_CHECK_STATUS"
  else
    record set-up
  fi
}

run_python() {
  while [[ ${1-} == -[uBEIOs] ]]; do shift; done
  case "${1-} ${2-}" in
    "-m pip") set_up ;;
    "-m venv") make_environment "${*: -1}" ;;
    "-m sglang.launch_server" | "-m "*.entrypoints.* | "-m "*.launch_router) serve ;;
    *benchmark_serving.py\ *) await_servers && record load ;;
    "-m lm_eval") await_servers && record eval ;;
    "--version " | "-V ") echo "Python 3.12.0" ;;
    *)
      if [[ ${1--} == - ]]; then
        IFS= read -r -d '' input
      elif [[ ! -p /dev/stdout ]] && is_in_background; then
        serve
      fi
      record python
      return "$INFERSWEEP_CHECK_STATUS"
      ;;
  esac
}

# The import runs a script on two invented machines, to learn whether its launch depends on them.
answer() {
  record question
  local size=$INFERSWEEP_MACHINE
  case $name in
    nproc | getconf) echo $((size * 64)) ;;
    hostname) echo "node$size" ;;
    uname) if ((size == 1)); then echo x86_64; else echo aarch64; fi ;;
    lscpu) printf 'CPU(s): %d\nSocket(s): %d\nNUMA node(s): %d\n' $((size * 64)) "$size" "$size" ;;
    free) printf 'total used free\nMem: %d 0 %d\n' $((size << 30)) $((size << 30)) ;;
    df) printf 'Avail\n%d\n' $((size << 30)) ;;
    *)
      if has_word --showmemuse; then
        echo "GPU[0] : GPU Memory Allocated (VRAM%): 0"
      elif has_word --showfw; then
        echo "GPU[0] : MEC firmware version: $((size * 100))"
      elif ((size > 1)); then
        printf '999\n999\n'
      fi
      ;;
  esac
}

case $name in
  python | python3*) run_python "$@" ;;
  trtllm-serve | vllm-router | atomesh | mooncake_master | lmcache) serve ;;
  vllm | sglang) if [[ ${1-} == serve ]]; then serve; else record unknown; fi ;;
  mpirun | numactl | taskset | nice | ionice | chrt | prlimit | nsys)
    if has_word trtllm-serve vllm sglang '*.launch_server' '*.entrypoints.*'; then serve; fi
    if has_word -H --hardware --show --version; then answer; else record unknown; fi
    ;;
  nvidia-smi | rocm-smi | amd-smi)
    # These options change the GPUs' clocks, power or modes.
    if has_word -pl -ac -pm -c -mig '-[lr][gm]c' '--lock-*' '--reset*' '--power-limit*' \
      '--applications-*' '--persistence-*' '--set*' set reset && [[ $1 != metric ]]; then
      record set-up
    else
      answer
    fi
    ;;
  aiperf) await_servers && record load ;;
  lm_eval) await_servers && record eval ;;
  pip | pip3 | apt | apt-get) set_up ;;
  uv) if [[ ${1-} == venv ]]; then make_environment "${*: -1}"; else set_up; fi ;;
  hf | huggingface-cli) download "$@" ;;
  curl | wget) fetch "$@" ;;
  ssh | scp | rsync | nc | ping) stop_script network ;;
  git)
    if has_word clone fetch pull push submodule ls-remote; then stop_script network; fi
    if has_word apply am checkout cherry-pick reset; then record set-up; fi
    ;;
  sed)
    # A file that is not here is one of the image's.
    if has_word '-i*' '--in-place*' && [[ ! -e ${*: -1} ]]; then record set-up; else exec sed "$@"; fi
    ;;
  tail)
    # Scripts follow a log while they wait for a server, and then kill the follower. Here that wait is
    # so short that the signal can come before the program has started, and be lost. So the follower
    # ends by itself, though not before a script expects to kill it.
    if has_word -f -F && is_in_background; then exec sleep 5; fi
    exec tail "$@"
    ;;
  patch)
    IFS= read -r -d '' input
    record set-up
    ;;
  sleep)
    if [[ ${1-} =~ ^(inf.*|[0-9]{5,}s?|[0-9]+[hd])$ ]]; then stop_script hang; fi
    exec sleep 0.005
    ;;
  whoami) echo root ;;
  date) if has_word '-d*' '--date*'; then exec date "$@"; else exec date -d "+$((INFERSWEEP_MACHINE * 400 - 400)) days" "$@"; fi ;;
  sudo) PATH=/import/bin:/import/gpu:$PATH exec "$@" ;;
  unknown)
    words=("$@")
    record unknown
    exit 127
    ;;
  *) answer ;;
esac
