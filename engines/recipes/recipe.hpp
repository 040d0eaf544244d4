#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "recipes/variables.hpp"

namespace infersweep::recipes {

inline constexpr int max_nodes = 256;

struct Flag {
  enum class Form { with_value, bare, removed };

  std::string name;
  Form form = Form::with_value;
  std::string value;  ///< A template.
};

/// Flags and environment for the jobs that meet a condition. Later layers replace earlier ones.
struct Layer {
  Variables when;  ///< Each of these variables must have this value.
  std::vector<Flag> flags;
  std::map<std::string, std::string> environment;  ///< Templates.
};

struct ProcessRecipe {
  std::string name;
  std::vector<std::string> command;  ///< Templates.
  std::vector<Layer> layers;
  std::map<std::string, std::string> files;  ///< Templates.
  int node = 0;
  std::string gpus;                  ///< A template. Empty means the job's.
  std::optional<std::string> image;  ///< In place of the entry's. Empty means none.
};

/// The OpenAI-compatible server that takes the load.
struct Service {
  std::string process;
  std::string health_path;
  std::string describe_path;  ///< Gives JSON that is stored with each result. May be empty.
};

/// How to launch one engine.
struct Recipe {
  std::map<std::string, std::vector<std::string>> supports;  ///< Values allowed, by variable.
  std::vector<ProcessRecipe> processes;
  Service service;

  [[nodiscard]] std::vector<std::string> process_names() const;
};

/// Throws one Error that lists every problem, unknown variables included.
Recipe load_recipe(const std::filesystem::path& file);

}  // namespace infersweep::recipes
