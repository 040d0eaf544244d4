#include "launchers/recording.hpp"

#include <algorithm>
#include <array>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "secrets/secrets.hpp"

namespace infersweep::launchers {
namespace {

constexpr const char* caller_variable = "INFERSWEEP_CALLER";

class FieldReader {
 public:
  explicit FieldReader(std::string_view text) : rest_(text) {}

  [[nodiscard]] bool has_more() const { return !rest_.empty(); }

  std::string text() {
    const std::size_t end = rest_.find('\0');
    if (end == std::string_view::npos) {
      fail("its recording is cut short");
    }
    std::string field(rest_.substr(0, end));
    rest_.remove_prefix(end + 1);
    return field;
  }

  std::int64_t number() {
    const std::optional<std::int64_t> value = parse_integer(text());
    if (!value) {
      fail("its recording is damaged");
    }
    return *value;
  }

  Words list() {
    Words items;
    for (std::int64_t left = number(); left > 0; --left) {
      items.push_back(text());
    }
    return items;
  }

 private:
  std::string_view rest_;
};

std::string location_in_checkout(std::string_view location) {
  const std::size_t colon = std::min(location.rfind(':'), location.size());
  return path_in_checkout(std::string(location.substr(0, colon))).append(location.substr(colon));
}

Call::Kind kind_named(const std::string& name) {
  constexpr std::array names = {"server", "load",     "eval",    "request", "download", "set-up",
                                "python", "question", "network", "hang",    "unknown"};
  const auto index = std::ranges::find(names, name) - names.begin();
  return static_cast<Call::Kind>(std::min(index, std::ssize(names) - 1));
}

Call read_call(FieldReader& fields) {
  Call call{.kind = kind_named(fields.text())};
  call.is_read = fields.text() == "true";
  call.folder = fields.text();
  call.input = fields.text();
  call.argv = fields.list();
  const Words files = fields.list();
  for (std::size_t index = 0; index + 1 < files.size(); index += 2) {
    call.files[files[index]] = files[index + 1];
  }
  for (const std::string& variable : fields.list()) {
    const std::size_t equals = variable.find('=');
    call.environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  if (call.argv.empty()) {
    fail("its recording is damaged");
  }
  call.is_in_own_venv = contains(call.argv[0], "/") && !is_within(call.argv[0], "/import");
  call.argv[0] = fs::path(call.argv[0]).filename();
  // `command -v` gives the path of a stand-in, where the image has the real program on its PATH.
  for (std::string& word : call.argv) {
    word = replace_all(word, "/import/bin/", "");
  }
  call.location = location_in_checkout(call.environment[caller_variable]);
  call.environment.erase(caller_variable);
  return call;
}

/// Bash begins each command with one or more \1, its location and a \2.
std::vector<TracedCommand> read_trace(std::string_view text) {
  std::vector<TracedCommand> trace;
  for (const std::string_view entry : split(text, '\1')) {
    const std::size_t start = entry.find('\2');
    if (start == std::string_view::npos) {
      continue;
    }
    const std::size_t end = std::min(entry.find('\n', start), entry.size());
    const std::string_view command = entry.substr(start + 1, end - start - 1);
    const bool is_ours = command.starts_with(caller_variable) || command == "set -x" ||
                         command.ends_with("!= *e* ]]") || is_within(entry, "/import");
    if (!is_ours) {
      trace.push_back({location_in_checkout(entry.substr(0, start)), std::string(command)});
    }
    if (!trace.empty()) {
      trace.back().output += entry.substr(end);
    }
  }
  return trace;
}

}  // namespace

std::string Call::describe() const {
  return printable(SecretHider().in_text(join(argv, " ")), 120);
}

Recording read_recording(std::string_view output) {
  FieldReader fields(output);
  Recording recording{.status = static_cast<int>(fields.number())};
  const std::string log = fields.text();
  recording.trace = read_trace(log);
  if (recording.trace.empty()) {
    recording.trace.push_back({.output = log});  // Bash could not read the script's first command.
  }
  while (fields.has_more()) {
    recording.calls.push_back(read_call(fields));
  }
  return recording;
}

std::string path_in_checkout(const std::string& path) {
  const fs::path whole = (fs::path(workspace) / path).lexically_normal();
  return is_within(whole.native(), workspace) ? whole.lexically_relative(workspace) : whole;
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
}

}  // namespace infersweep::launchers
