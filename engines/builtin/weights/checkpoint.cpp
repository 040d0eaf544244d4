#include <algorithm>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/utf8.hpp"
#include "json/json.hpp"
#include "weights/safetensors.hpp"
#include "weights/stored_format.hpp"
#include "weights/tensor_source.hpp"

namespace infersweep::weights {
namespace {

constexpr const char* single_file = "model.safetensors";
constexpr const char* index_file = "model.safetensors.index.json";

std::vector<fs::path> find_shards(text::ModelSource& model) {
  if (auto path = model.find(single_file)) {
    return {*path};
  }
  const auto index = model.find(index_file);
  if (!index) {
    model.fail_without(fmt::format("{} or {}", single_file, index_file));
  }
  const JsonField shard_of = JsonField::load(*index)["weight_map"];
  std::set<std::string> names;
  for (const std::string& tensor : shard_of.keys()) {
    names.insert(shard_of[tensor].string());
  }
  if (names.empty()) {
    shard_of.reject("names no tensors");
  }
  std::vector<fs::path> paths;
  paths.reserve(names.size());
  for (const std::string& name : names) {
    paths.push_back(model.require(name));
  }
  return paths;
}

std::vector<std::string> types_for(Elements elements) {
  switch (elements) {
    case Elements::e4m3:
      return {"F8_E4M3"};
    case Elements::e8m0:
      return {"U8", "F8_E8M0"};
    case Elements::e2m1_pairs:
      return {"U8", "I8"};
    case Elements::int4_words:
      return {"I32"};
    case Elements::bf16:
      return {"BF16"};
    case Elements::scales:
      return {"BF16", "F16", "F32", "F8_E8M0"};
    case Elements::indices:
      return {"I64", "I32"};
    case Elements::numbers:
      break;
  }
  return {"BF16", "F16", "F32"};
}

bool has_shape(const TensorSpec& tensor, std::vector<std::int64_t> found) {
  std::vector<std::int64_t> wanted = tensor.shape;
  if (tensor.is_scale) {
    std::erase(wanted, 1);
    std::erase(found, 1);
  }
  if (tensor.may_be_padded && found.size() == 1) {
    found.front() = std::min(found.front(), wanted.front());
  }
  return found == wanted;
}

class Checkpoint final : public TensorSource {
 public:
  explicit Checkpoint(text::ModelSource& model) : model_name_(model.name()) {
    for (const fs::path& path : find_shards(model)) {
      const SafetensorsFile& shard = shards_.emplace_back(path);
      for (const auto& [name, tensor] : shard.tensors()) {
        const auto [place, is_new] = shard_of_.emplace(name, shards_.size() - 1);
        if (!is_new) {
          fail("the tensor {} is in both {} and {}", printable(name),
               shards_[place->second].path().string(), path.string());
        }
      }
    }
  }

  [[nodiscard]] bool is_synthetic() const override { return false; }
  [[nodiscard]] bool has(const std::string& name) const override {
    return shard_of_.contains(name);
  }

  void verify(const std::vector<TensorSpec>& tensors,
              const std::function<bool(std::string_view)>& may_ignore) const override {
    std::set<std::string_view> expected;
    for (const TensorSpec& tensor : tensors) {
      expected.insert(tensor.name);
      if (has(tensor.name)) {
        verify_stored(tensor);
      } else if (!tensor.is_optional) {
        mismatch(fmt::format("it lacks the tensor {}", tensor.name));
      }
    }
    for (const auto& entry : shard_of_) {
      if (!expected.contains(entry.first) && !may_ignore(entry.first)) {
        mismatch(fmt::format("the model has no place for the tensor {}", printable(entry.first)));
      }
    }
  }

  void read(const TensorSpec& tensor, std::uint64_t first,
            std::span<kernels::Bf16> values) override {
    const SafetensorsFile& shard = shard_with(tensor);
    shard.read(shard.tensors().at(tensor.name), first, values);
  }

  void read(const TensorSpec& tensor, std::uint64_t first, std::span<float> values) override {
    const SafetensorsFile& shard = shard_with(tensor);
    shard.read(shard.tensors().at(tensor.name), first, values);
  }

  void read(const TensorSpec& tensor, std::uint64_t first, std::span<std::uint8_t> codes) override {
    const SafetensorsFile& shard = shard_with(tensor);
    shard.read(shard.tensors().at(tensor.name), first, codes);
  }

 private:
  void verify_stored(const TensorSpec& tensor) const {
    const StoredTensor& stored = shard_with(tensor).tensors().at(tensor.name);
    const std::vector<std::string> types = types_for(tensor.elements);
    if (std::ranges::count(types, stored.dtype) == 0) {
      mismatch(fmt::format("the tensor {} has type {}, not {}", tensor.name,
                           printable(stored.dtype), fmt::join(types, " or ")));
    }
    if (!has_shape(tensor, stored.shape)) {
      mismatch(fmt::format("the tensor {} has shape [{}], not [{}]", tensor.name,
                           fmt::join(stored.shape, ", "), fmt::join(tensor.shape, ", ")));
    }
  }

  [[nodiscard]] const SafetensorsFile& shard_with(const TensorSpec& tensor) const {
    return shards_[shard_of_.at(tensor.name)];
  }

  [[noreturn]] void mismatch(std::string_view detail) const {
    fail("the checkpoint of '{}' does not match its config.json: {}", model_name_, detail);
  }

  std::string model_name_;
  std::vector<SafetensorsFile> shards_;
  std::map<std::string, std::size_t> shard_of_;
};

}  // namespace

std::unique_ptr<TensorSource> open_checkpoint(text::ModelSource& model) {
  return std::make_unique<Checkpoint>(model);
}

std::string stored_format_of(text::ModelSource& model) {
  std::map<std::string, std::uint64_t> elements;
  for (const fs::path& path : find_shards(model)) {
    const SafetensorsFile shard(path);
    for (const auto& [name, tensor] : shard.tensors()) {
      elements[tensor.dtype] += std::accumulate(tensor.shape.begin(), tensor.shape.end(),
                                                std::uint64_t{1}, std::multiplies());
    }
  }
  if (elements["BF16"] >= std::max(elements["F16"], elements["F32"])) {
    return "bf16";
  }
  return elements["F16"] >= elements["F32"] ? "fp16" : "fp32";
}

}  // namespace infersweep::weights
