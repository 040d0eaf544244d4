#pragma once

// These find what a shell may put in place of a half-typed word. The scripts in
// packaging/completions ask the program for it, so they never fall behind its flags.

#include <string>
#include <vector>

#include <CLI/CLI.hpp>

#include "core/strings.hpp"

namespace infersweep::completion {

inline constexpr std::string_view argument = "--complete";

using Words = std::vector<std::string>;

inline Words subcommand_names(const CLI::App& command) {
  Words names;
  for (const CLI::App* subcommand : command.get_subcommands({})) {
    if (!subcommand->get_group().empty()) {  // The others are hidden from the help too.
      names.push_back(subcommand->get_name());
    }
  }
  return names;
}

inline Words flag_names(const CLI::App& command) {
  Words names;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) {
      continue;  // The help hides it too.
    }
    for (const std::string& name : option->get_lnames()) {
      names.push_back("--" + name);
    }
  }
  return names;
}

/// Returns an option's choices, which CLI11 keeps only in a text such as "TEXT:{table,json}".
inline Words choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const std::size_t start = type.find('{');
  if (start == std::string::npos) {
    return {};
  }
  const std::string list = type.substr(start + 1, type.find('}') - start - 1);
  const std::vector<std::string_view> choices = split(list, ',');
  return {choices.begin(), choices.end()};
}

/// `words` follow the program's name, and the last is the one to complete. With no candidates the
/// shell offers files.
inline Words candidates(const CLI::App& program, Words words) {
  // Bash makes three words of "--flag=value".
  if (words.empty() || words.back() == "=") {
    words.emplace_back();
  }
  std::erase(words, "=");
  const std::string start = words.back();
  words.pop_back();

  const CLI::App* command = &program;
  for (const std::string& word : words) {
    for (const CLI::App* subcommand : command->get_subcommands({})) {
      if (subcommand->get_name() == word) {
        command = subcommand;
      }
    }
  }

  const bool follows_flag = !words.empty() && words.back().starts_with('-');
  const CLI::Option* flag = follows_flag ? command->get_option_no_throw(words.back()) : nullptr;
  Words found = subcommand_names(*command);
  if (start.starts_with('-')) {
    found = flag_names(*command);
  } else if (flag != nullptr) {
    found = choices_of(*flag);
  }
  std::erase_if(found, [&](const std::string& word) { return !word.starts_with(start); });
  return found;
}

}  // namespace infersweep::completion
