#include <set>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/utf8.hpp"
#include "weights/safetensors.hpp"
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

  void verify(const std::vector<TensorSpec>& tensors,
              const std::function<bool(std::string_view)>& may_ignore) const override {
    std::set<std::string_view> expected;
    for (const TensorSpec& tensor : tensors) {
      expected.insert(tensor.name);
      if (!shard_of_.contains(tensor.name)) {
        mismatch(fmt::format("it lacks the tensor {}", tensor.name));
      }
      const StoredTensor& stored = shard_with(tensor).tensors().at(tensor.name);
      if (!stored.is_readable()) {
        fail("{}: the tensor {} has type {}; only BF16, F16 and F32 can be read",
             shard_with(tensor).path().string(), tensor.name, printable(stored.dtype));
      }
      if (stored.shape != tensor.shape) {
        mismatch(fmt::format("the tensor {} has shape [{}], not [{}]", tensor.name,
                             fmt::join(stored.shape, ", "), fmt::join(tensor.shape, ", ")));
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

 private:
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

}  // namespace infersweep::weights
