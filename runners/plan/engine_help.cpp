#include "plan/engine_help.hpp"

#include <algorithm>
#include <cctype>

#include "core/strings.hpp"
#include "platform/log_file.hpp"

namespace infersweep::plan {
namespace {

/// Entries are indented by less than this, and the prose that wraps under them by more.
constexpr std::size_t prose_indent = 10;

/// Adds every word that begins with a dash.
void add_flags(std::string_view text, std::set<std::string>& flags) {
  std::string words(text);
  std::ranges::replace_if(
      words,
      [](unsigned char letter) {
        return std::isalnum(letter) == 0 && letter != '-' && letter != '_';
      },
      ' ');
  for (const std::string_view word : split(words, ' ')) {
    if (word.starts_with('-')) {
      flags.emplace(word);
    }
  }
}

/// The part of an entry's first line that precedes its prose, or "" for any other line.
std::string_view heading_of(std::string_view line) {
  const std::size_t start = line.find_first_not_of(' ');
  if (start >= prose_indent || line[start] != '-') {
    return "";
  }
  // llama.cpp aligns long names after short ones, as in "-m,    --model".
  std::size_t gap = line.find("  ", start);
  while (gap != std::string_view::npos && line[gap - 1] == ',') {
    gap = line.find("  ", line.find_first_not_of(' ', gap));
  }
  return line.substr(0, gap);
}

/// vLLM takes --some_config.key for a member of --some-config.
std::string name_of(std::string_view flag) {
  const std::string_view name = flag.substr(0, flag.find('='));
  return contains(name, ".") ? replace_all(name.substr(0, name.find('.')), "_", "-")
                             : std::string(name);
}

}  // namespace

EngineHelp::EngineHelp(std::string_view text) {
  const std::string plain = without_colours(text);
  add_flags(plain, mentioned_);
  for (const std::string_view line : split(plain, '\n')) {
    add_flags(heading_of(line), defined_);
  }
  if (defined_.empty()) {
    defined_ = mentioned_;  // It is only a line of usage.
  }
}

bool EngineHelp::defines(std::string_view flag) const {
  return defined_.contains(name_of(flag));
}

bool EngineHelp::mentions(std::string_view flag) const {
  return mentioned_.contains(name_of(flag));
}

bool EngineHelp::may_take(std::string_view flag) const {
  const std::string name = replace_all(name_of(flag), "_", "-");
  std::set<std::string> completions;
  for (const std::string& known : defined_) {
    if (const std::string dashed = replace_all(known, "_", "-"); dashed.starts_with(name)) {
      completions.insert(dashed);
    }
  }
  // A short flag may have its value joined to it, and vLLM reads -O3 ahead of its parser.
  return completions.size() == 1 || completions.contains(name) || !name.starts_with("--");
}

std::vector<std::string> EngineHelp::flags() const {
  return {defined_.begin(), defined_.end()};
}

}  // namespace infersweep::plan
