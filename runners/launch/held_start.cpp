#include "runners/launch/held_start.hpp"

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"

namespace infersweep::runners {
namespace {

/// Its arguments are the two files, the number of the help command's words, those words, and the
/// candidates. The choice is a line with a 1 or a 0 for each candidate.
constexpr const char* holding_script = R"sh(help=$1; choice=$2; count=$3; shift 3
run_first() {
  all=$#; taken=0
  for word do
    [ $taken -lt "$count" ] && set -- "$@" "$word"
    taken=$((taken + 1))
  done
  shift $all
  "$@"
}
run_first "$@" >> "$help" 2>&1 < /dev/null
printf '\nthe help ended with code %s\n' $? >> "$help" || exit
shift "$count"
until read -r chosen < "$choice"; do
  [ -e "$choice" ] && sleep 0.1 || exit
done
for word do
  shift
  case $chosen in 1*) set -- "$@" "$word" ;; esac
  chosen=${chosen#?}
done
)sh";

constexpr std::string_view ending = "the help ended with code ";

}  // namespace

// The files are there from the start, since NFS remembers for a while that a file was missing. An
// image's user may be anybody, and so may a container's root on NFS.
HeldStart::HeldStart(const fs::path& record)
    : help_file_(record.string() + ".help"), choice_file_(record.string() + ".choice") {
  const auto allow = [](const fs::path& path, fs::perms more) {
    std::error_code has_no_permissions;
    fs::permissions(path, more, fs::perm_options::add, has_no_permissions);
  };
  make_folder(record.parent_path());
  write_file(help_file_, "");
  write_file(choice_file_, "");
  allow(record.parent_path(), fs::perms::group_exec | fs::perms::others_exec);
  allow(help_file_, fs::perms::group_write | fs::perms::others_write);
  allow(choice_file_, fs::perms::group_read | fs::perms::others_read);
}

Argv HeldStart::command(const Argv& help, const Argv& candidates) const {
  Argv whole = {"/bin/sh",
                "-c",
                std::string(holding_script) + restricted_exec,
                "start",
                help_file_,
                choice_file_,
                std::to_string(help.size())};
  whole.insert(whole.end(), help.begin(), help.end());
  whole.insert(whole.end(), candidates.begin(), candidates.end());
  return whole;
}

std::optional<HelpAnswer> HeldStart::answer() const {
  std::string text = read_tail(help_file_, 8 * mebibyte);
  const std::string_view last = last_line(text);
  if (!last.starts_with(ending) || !text.ends_with('\n')) {
    return std::nullopt;
  }
  const auto code = static_cast<int>(parse_integer(last.substr(ending.size())).value_or(1));
  text.resize(text.rfind(ending));
  return HelpAnswer{std::move(text), code};
}

void HeldStart::release(const std::vector<bool>& chosen) const {
  std::string line;
  for (const bool is_chosen : chosen) {
    line += is_chosen ? '1' : '0';
  }
  File(choice_file_, File::Mode::append).write(line + "\n");
}

void HeldStart::remove_files() const {
  std::error_code are_gone;
  fs::remove(help_file_, are_gone);
  fs::remove(choice_file_, are_gone);
}

}  // namespace infersweep::runners
