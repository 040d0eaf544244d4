#include "plan/flag_fit.hpp"

#include <algorithm>
#include <cctype>
#include <functional>
#include <set>

#include <fmt/core.h>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"

namespace infersweep::plan {
namespace {

/// The flags in a program's help, as argparse, click, clap, CLI11 and llama.cpp print it. A flag
/// that is asked about may carry a value, as in "--a=b".
class EngineHelp {
 public:
  explicit EngineHelp(std::string_view text);

  /// Whether it has an entry of its own. Other entries' prose may name a flag that is long gone.
  [[nodiscard]] bool defines(std::string_view flag) const;

  /// Whether it stands anywhere in the text.
  [[nodiscard]] bool mentions(std::string_view flag) const;

  /// Whether it is short, is the start of exactly one flag, or is one but for '_' in place of '-'.
  [[nodiscard]] bool may_take(std::string_view flag) const;

  [[nodiscard]] std::vector<std::string> flags() const;

 private:
  std::set<std::string> defined_;
  std::set<std::string> mentioned_;
};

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

/// The flag's words under another name. One that brings its own value, as "--a=b" does, takes none.
std::vector<Text> words_as(const std::string& replacement, const PlannedFlag& flag,
                           const std::vector<Text>& argv) {
  if (contains(replacement, "=")) {
    return {Text::of(replacement)};
  }
  std::vector<Text> words(argv.begin() + flag.first_word, argv.begin() + flag.end_word);
  words.front().parts.front().value.replace(0, flag.name.size(), replacement);
  return words;
}

/// Gets each candidate word, the flag that it belongs to (null for the command's own words), and
/// the name under which it gives that flag.
using WordVisitor = std::function<void(const Text&, const PlannedFlag*, const std::string&)>;

void visit_candidates(const PlannedProcess& process, const WordVisitor& visit) {
  auto flag = process.flags.begin();
  for (int place = 0; place < std::ssize(process.argv); ++place) {
    const bool is_of_flag = flag != process.flags.end() && place >= flag->first_word;
    visit(process.argv[place], is_of_flag ? &*flag : nullptr, is_of_flag ? flag->name : "");
    if (!is_of_flag || place + 1 < flag->end_word) {
      continue;
    }
    for (const std::string& fallback : flag->fallbacks) {
      for (const Text& word : fallback.starts_with('-') ? words_as(fallback, *flag, process.argv)
                                                        : std::vector<Text>()) {
        visit(word, &*flag, fallback);
      }
    }
    ++flag;
  }
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) {
    names.push_back(name);
  }
}

void fit_flag(const PlannedFlag& flag, const EngineHelp& help, FlagFit& fit) {
  if (!flag.name.starts_with('-') || help.defines(flag.name)) {
    return;
  }
  for (const std::string& fallback : flag.fallbacks) {
    if (fallback == keep_fallback) {
      return;
    }
    if (fallback == omit_fallback || help.defines(fallback)) {
      fit.changes[flag.name] = fallback == omit_fallback ? "" : fallback;
      return;
    }
  }
  if (!help.mentions(flag.name)) {
    add_once(help.may_take(flag.name) ? fit.doubtful : fit.unknown, flag.name);
  }
}

}  // namespace

std::vector<Text> candidate_words(const PlannedProcess& process) {
  std::vector<Text> words;
  visit_candidates(process, [&](const Text& word, const PlannedFlag*, const std::string&) {
    words.push_back(word);
  });
  return words;
}

FlagFit fit_flags(const PlannedProcess& process, std::string_view help) {
  const EngineHelp listed(help);
  FlagFit fit;
  fit.is_checked = std::ranges::any_of(
      process.flags, [&](const PlannedFlag& flag) { return listed.mentions(flag.name); });
  for (const PlannedFlag& flag : fit.is_checked ? process.flags : std::vector<PlannedFlag>()) {
    fit_flag(flag, listed, fit);
  }
  visit_candidates(process, [&](const Text&, const PlannedFlag* flag, const std::string& name) {
    const auto change = flag == nullptr ? fit.changes.end() : fit.changes.find(flag->name);
    fit.chosen.push_back(flag == nullptr ||
                         name == (change == fit.changes.end() ? flag->name : change->second));
  });
  return fit;
}

std::vector<Text> fitted_argv(const PlannedProcess& process, const FlagFit& fit) {
  const std::vector<Text> candidates = candidate_words(process);
  std::vector<Text> argv;
  for (std::size_t place = 0; place < candidates.size(); ++place) {
    if (fit.chosen.at(place)) {
      argv.push_back(candidates[place]);
    }
  }
  return argv;
}

std::string describe_change(const std::string& flag, const std::string& replacement) {
  return fmt::format("this version has no {}, so {}", flag,
                     replacement.empty() ? "it is left out" : replacement + " takes its place");
}

std::string describe_unknown(const FlagFit& fit, std::string_view help) {
  const std::vector<std::string> known = EngineHelp(help).flags();
  const auto parts = to_vector(
      fit.unknown, [&](const std::string& flag) { return flag + suggestion(flag, known); });
  return join(parts, ", ");
}

}  // namespace infersweep::plan
