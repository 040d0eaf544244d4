#include "support/fixtures.hpp"

#include <stdexcept>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "support/skip.hpp"
#include "text/model_source.hpp"

namespace infersweep::testing {

fs::path source_path(const std::string& relative) {
  return fs::path(SOURCE_FOLDER) / relative;
}

fs::path fixture(const std::string& name) {
  return source_path("tests/fixtures") / name;
}

JsonField expected(const std::string& name) {
  return JsonField::load(fixture("expected") / (name + ".json"));
}

std::optional<fs::path> reference_data() {
  if (!is_folder(REFERENCE_DATA)) {
    skip(Missing::reference_data, REFERENCE_DATA " does not exist");
    return std::nullopt;
  }
  return REFERENCE_DATA;
}

std::optional<fs::path> real_model() {
  try {
    text::ModelSource source("HuggingFaceTB/SmolLM2-135M-Instruct",
                             "12fd25f77366fa6b3b4b768ec3050bf629380bac",
                             text::HubSettings::from_environment(), [](std::string_view) {});
    for (const char* file : {"config.json", "generation_config.json", "model.safetensors",
                             "tokenizer.json", "tokenizer_config.json"}) {
      source.require(file);
    }
    return source.folder();
  } catch (const Error& error) {
    skip(Missing::model_hub, error.what());
    return std::nullopt;
  }
}

fs::path test_python() {
  return TEST_PYTHON;
}

std::string read_text(const fs::path& path) {
  return read_file(path, 256 * mebibyte);
}

fs::path TempFolder::write(const std::string& name, std::string_view text) const {
  fs::path file = path() / name;
  make_folder(file.parent_path());
  write_file(file, text);
  return file;
}

fs::path TempFolder::copy_fixture(const std::string& name) const {
  fs::copy(fixture(name), path() / name);
  return path() / name;
}

void edit_file(const fs::path& path, std::string_view from, std::string_view to) {
  const std::string text = read_text(path);
  if (!contains(text, from)) {
    fail<std::logic_error>("{} does not contain {}", path.string(), from);
  }
  write_file(path, replace_all(text, from, to));
}

}  // namespace infersweep::testing
