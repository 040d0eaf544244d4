#include "fit/catalogue.hpp"

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "yaml/schema.hpp"

namespace infersweep::fit {

using namespace schema;

Catalogue::Catalogue() {
  const fs::path folder = data_folder() / "configs";
  read_gpus(folder / "hardware/gpus.yaml");
  read_index(folder / "models/index.yaml");
}

void Catalogue::read_gpus(const fs::path& file) {
  const ShapePointer amount = integer(1, 1'000'000);
  const ShapePointer gpu =
      record("a GPU", {required("name", text()), required("target", text()),
                       required("memory-gib", amount), required("bandwidth-gb-s", amount),
                       required("tdp-w", amount), required("tflops", dictionary_of(amount))});
  const YamlPointer root = load_checked(file, *dictionary_of(gpu));
  for (const YamlMember& member : root->members) {
    const YamlNode& facts = *member.value;
    Gpu& known = gpus_[member.key];
    known.name = facts["name"].text;
    known.memory_bytes = static_cast<double>(*facts["memory-gib"].integer()) * 0x1p30;
    known.bytes_per_second = static_cast<double>(*facts["bandwidth-gb-s"].integer()) * 1e9;
    for (const YamlMember& rate : facts["tflops"].members) {
      known.flops[rate.key] = static_cast<double>(*rate.value->integer()) * 1e12;
    }
  }
}

void Catalogue::read_index(const fs::path& file) {
  const ShapePointer model = record(
      "a model", {required("names", list_of(text())), optional("prefixes", list_of(text()))});
  const YamlPointer root =
      load_checked(file, *record("an index of models", {required("name-endings", list_of(text())),
                                                        required("models", dictionary_of(model))}));
  for (const YamlPointer& ending : (*root)["name-endings"].items) {
    name_endings_.insert(ending->text);
  }
  for (const YamlMember& member : (*root)["models"].members) {
    for (const YamlPointer& name : (*member.value)["names"].items) {
      folders_by_name_[to_lower(name->text)] = file.parent_path() / member.key;
    }
    for (const YamlPointer& prefix : (*member.value)["prefixes"].items) {
      folders_by_prefix_[prefix->text] = file.parent_path() / member.key;
    }
  }
}

const Gpu* Catalogue::gpu_of(std::string_view label) const {
  return gpu_named(to_lower(hardware_of(label)));
}

const Gpu* Catalogue::gpu_named(const std::string& key) const {
  const auto found = gpus_.find(key);
  return found == gpus_.end() ? nullptr : &found->second;
}

const Gpu* Catalogue::gpu_of_device(std::string_view device_name) const {
  const std::string words = fmt::format(" {} ", device_name);
  for (const auto& [key, gpu] : gpus_) {
    if (contains(words, fmt::format(" {} ", gpu.name))) {
      return &gpu;
    }
  }
  return nullptr;
}

std::optional<fs::path> Catalogue::folder_of(const Setup& setup) const {
  if (!setup.model_path.empty() && is_file(fs::path(setup.model_path) / "config.json")) {
    return setup.model_path;
  }
  std::string name = short_name_of(setup.model);
  while (!folders_by_name_.contains(name) && contains(name, "-") &&
         name_endings_.contains(name.substr(name.rfind('-') + 1))) {
    name.resize(name.rfind('-'));
  }
  if (const auto found = folders_by_name_.find(name); found != folders_by_name_.end()) {
    return found->second;
  }
  const auto found = folders_by_prefix_.find(setup.model_prefix);
  return found == folders_by_prefix_.end() ? std::nullopt : std::optional(found->second);
}

const KnownModel* Catalogue::model_of(const Setup& setup) {
  const std::optional<fs::path> folder = folder_of(setup);
  if (!folder) {
    return nullptr;
  }
  const auto [model, is_new] = models_.try_emplace(*folder);
  if (is_new) {
    try {
      model->second = {short_name_of(folder->string()),
                       read_model_shape(JsonField::load(*folder / "config.json"))};
    } catch (const Error&) {
      return nullptr;  // Only its engine can say whether that is a fault.
    }
  }
  return model->second ? &*model->second : nullptr;
}

const Format* format_of(const std::string& precision) {
  constexpr double fp4_bytes = 0.5 + 1.0 / 32;
  static const std::map<std::string, Format> formats = {
      {"bf16", {2, 2, nullptr}},        {"fp16", {2, 2, nullptr}},
      {"int8", {1, 1, nullptr}},        {"int4", {0.5, 1, nullptr}},
      {"fp8", {1, 1, "fp8"}},           {"mxfp8", {1, 1, "fp8"}},
      {"fp4", {fp4_bytes, 1, "fp4"}},   {"nvfp4", {fp4_bytes, 1, "fp4"}},
      {"mxfp4", {fp4_bytes, 1, "fp4"}},
  };
  const auto found = formats.find(to_lower(precision));
  return found == formats.end() ? nullptr : &found->second;
}

}  // namespace infersweep::fit
