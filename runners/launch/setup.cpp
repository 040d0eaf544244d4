#include "runners/launch/setup.hpp"

#include <set>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep::runners {
namespace {

/// Its arguments are the record, the lock, then each command after its number of words, then 0 and
/// the argv. Of an MPI job's tasks on a node, the first runs the commands while the others wait.
/// The lock is a folder, since every cluster's file system makes one atomically.
constexpr const char* setup_script = R"sh(record=$1; lock=$2; shift 2
[ "${INFERSWEEP_MPI_NODE:-0}" = 0 ] || record=$record.$INFERSWEEP_MPI_NODE
packages() {
  { python3 -m pip freeze --all || uv pip freeze --python python3; } 2>/dev/null
}
run_first() {
  count=$1; shift; all=$#; taken=0
  for word do
    [ $taken -lt "$count" ] && set -- "$@" "$word"
    taken=$((taken + 1))
  done
  shift $all
  printf 'set-up: %s\n' "$*"
  "$@" || { status=$?; printf 'the set-up command %s exited with code %s\n' "$1" $status; exit $status; }
  for word do
    [ -e "$word/.git" ] && printf '%s\n' "$word" >> "$record.folders"
  done
  return 0
}
set_up() (
  [ -z "$INFERSWEEP_MPI_VARIABLES" ] || unset $INFERSWEEP_MPI_VARIABLES
  if [ -n "$lock" ]; then
    until mkdir "$lock" 2>/dev/null; do
      [ -w "${lock%/*}" ] && sleep 0.1 || exit
    done
    trap 'rmdir "$lock"' EXIT
  fi
  packages > "$record.before"
  : > "$record.folders"
  while [ "$1" -gt 0 ]; do
    run_first "$@"
    shift $(($1 + 1))
  done
  {
    packages
    while IFS= read -r folder; do
      printf '%s at commit %s\n' "$folder" "$(git -C "$folder" rev-parse HEAD)"
    done < "$record.folders"
  } > "$record.partial"
  mv "$record.partial" "$record.after"
)
if [ "${INFERSWEEP_MPI_LOCAL_RANK:-0}" = 0 ]; then
  set_up "$@" || exit
else
  until [ -e "$record.after" ]; do sleep 0.1 || exit; done
fi
while [ "$1" -gt 0 ]; do
  shift $(($1 + 1))
done
shift
exec "$@")sh";

std::set<std::string> lines_of(const std::string& file) {
  const std::string text = repair_utf8(read_tail(file, mebibyte));
  std::set<std::string> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty() && !line.starts_with('#')) {
      lines.emplace(line);
    }
  }
  return lines;
}

}  // namespace

Argv after_setup(const std::vector<Argv>& commands, const Argv& argv, const fs::path& record,
                 const fs::path& lock) {
  Argv whole = {"/bin/sh", "-c", setup_script, "set-up", record, lock};
  for (const Argv& command : commands) {
    whole.push_back(std::to_string(command.size()));
    whole.insert(whole.end(), command.begin(), command.end());
  }
  whole.emplace_back("0");
  whole.insert(whole.end(), argv.begin(), argv.end());
  return whole;
}

std::optional<std::vector<std::string>> outcome_of_setup(const fs::path& record, int nodes) {
  for (int node = 0; node < nodes; ++node) {
    if (!is_file(record.string() + (node == 0 ? "" : "." + std::to_string(node)) + ".after")) {
      return std::nullopt;
    }
  }
  const std::set<std::string> before = lines_of(record.string() + ".before");
  std::vector<std::string> changes;
  for (const std::string& line : lines_of(record.string() + ".after")) {
    if (!before.contains(line)) {
      changes.push_back(line);
    }
  }
  return changes;
}

}  // namespace infersweep::runners
