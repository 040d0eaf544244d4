#pragma once

// One point's launch as a flat list of settings, so that points can be compared key by key.

#include <set>
#include <string>
#include <vector>

#include "launchers/recording.hpp"

namespace infersweep::launchers {

inline constexpr const char* engine_name = "server";
inline constexpr const char* router_name = "router";

// A value of several words has one of these before each word, and before each command or repeat.
inline constexpr char word_mark = '\x1f';
inline constexpr char group_mark = '\x1e';

/// These are in the order in which a tuning lists them.
enum class Section {
  refuse,
  obstacle,
  inherits,
  health,
  variables,
  setup,
  command,
  environment,
  flags,
  yaml,
  files,
  load
};

struct Key {
  std::string process;
  Section section = Section::flags;
  Words path;  ///< It has a name, or a YAML file's name and the keys within it, or nothing.

  auto operator<=>(const Key&) const = default;

  /// Returns words such as "the server's flag --tp".
  [[nodiscard]] std::string describe() const;
};

/// A value is a template of the recipes' language, with names for addresses and paths. A flag's is
/// empty for a bare flag, and begins with '=' if it is joined to the flag. A YAML key's is YAML.
struct Setting {
  Key key;
  std::string value;

  bool operator==(const Setting&) const = default;
};

struct Launch {
  std::vector<Setting> settings;                       ///< They are in the script's order.
  std::map<std::string, std::set<std::string>> ports;  ///< Each process needs these further ports.
  std::map<std::string, Words>
      given;  ///< Each process's argv is as it was, less flags left out on purpose.
  std::set<std::string> notes;       ///< They tell of what the settings leave out.
  std::set<std::string> files_read;  ///< These are paths within the checkout.
  std::string machine_question;      ///< It is the location of the first, if the script asks any.
  std::string image_question;  ///< It is the location of the first check that an image may fail.
  std::string engine_location;
  bool reads_image_name = false;
  bool forces_acceptance = false;

  /// Returns null if there is no such setting.
  [[nodiscard]] const std::string* find(const Key& key) const;

  /// Adds a setting, or replaces its value.
  void set(const Key& key, std::string value);

  void erase(const Key& key);

  /// A launch with an obstacle is written down whole, but runs only once a person has lifted that.
  /// Only the first reason is kept.
  void add_obstacle(const std::string& reason);

  /// Returns the reason, or "" if there is no obstacle.
  [[nodiscard]] std::string obstacle() const;

  /// Adds the command and the flags of a process.
  void add_argv(const std::string& process, const Words& argv);

  /// Adds each key of a YAML file that holds no further keys. Throws Error if it is no such file.
  void add_yaml(const std::string& process, const std::string& name, const std::string& text);
};

/// One occurrence of a flag in an argv.
struct GivenFlag {
  std::string name;
  Words values;
  bool is_joined = false;
};

/// Returns the index of the first flag of the program itself, past those of mpirun or Python.
std::size_t start_of_flags(const Words& argv);

std::vector<GivenFlag> flags_in(const Words& argv);

std::string marked_words(const Words& words);

/// Returns what follows each mark.
Words split_at_marks(std::string_view value, char mark);

/// Returns the template that yields this text.
std::string as_template(std::string_view text);

/// Returns the expression that yields this text.
std::string as_expression(const std::string& text);

/// Returns the flags that an engine's recipe in imported/ adds so that it reports its cache and
/// queue.
Words reporting_flags_of(const std::string& engine);

/// Returns whether the recipes in imported/ give the flag to an engine or a router by themselves.
bool is_address_flag(const Key& key);

}  // namespace infersweep::launchers
