#include "commands/output_files.hpp"

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"
#include "store/database_file.hpp"

namespace infersweep::cli {
namespace {

/// Neither has to exist yet.
bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code absent;
  return fs::equivalent(one, other, absent) ||
         fs::weakly_canonical(fs::absolute(one), absent) ==
             fs::weakly_canonical(fs::absolute(other), absent);
}

/// An earlier report may well lie beside a model or among recipes.
bool is_page(const fs::path& file) {
  return is_among(to_lower(file.extension().native()),
                  {".html", ".htm", ".md", ".markdown", ".csv"});
}

}  // namespace

void refuse_overwriting(const fs::path& output, const std::vector<fs::path>& inputs) {
  for (const fs::path& input : inputs) {
    if (!input.empty() && (is_same_file(output, input) ||
                           (is_file(output) && !is_page(output) &&
                            is_same_file(fs::absolute(output).parent_path(), input)))) {
      fail("{} is an input of this command, and would be overwritten; choose another file",
           output.string());
    }
  }
}

void check_page_file(const fs::path& output, const fs::path& database,
                     const std::vector<fs::path>& inputs) {
  for (const char* ending : {"", "-wal", "-shm"}) {
    if (is_same_file(output, database.string() + ending)) {
      fail("{} is the database; choose another file", output.string());
    }
  }
  refuse_overwriting(output, inputs);
  const bool has_input_ending = is_among(to_lower(output.extension().native()),
                                         {".yaml", ".yml", ".json", ".jsonl", ".sh", ".py", ".toml",
                                          ".jinja", ".safetensors", ".gguf"});
  const bool is_program = !is_page(output) && is_executable(output);
  if (is_file(output) && (has_input_ending || is_program || results::is_sqlite_file(output))) {
    fail("{} is an input file or a database, and would be overwritten; choose another file",
         output.string());
  }
  check_writable(output);
}

}  // namespace infersweep::cli
