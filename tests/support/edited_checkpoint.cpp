#include "support/edited_checkpoint.hpp"

#include <cstring>

#include <fmt/format.h>

#include "core/strings.hpp"

namespace infersweep::testing {
namespace {

constexpr const char* file_name = "model.safetensors";

}  // namespace

EditedCheckpoint::EditedCheckpoint(const std::string& fixture_name)
    : folder_(scratch_.copy_fixture(fixture_name)) {
  const std::string file = read_text(folder_ / file_name);
  std::uint64_t length = 0;
  std::memcpy(&length, file.data(), sizeof length);
  const JsonField header = JsonField::parse(file.substr(sizeof length, length), file_name);
  for (const std::string& name : header.keys()) {
    if (name == "__metadata__") {
      continue;
    }
    const std::vector<int> shape = header[name]["shape"].integers(0, 1 << 30);
    const std::vector<int> range = header[name]["data_offsets"].integers(0, 1 << 30);
    tensors[name] = {header[name]["dtype"].string(),
                     {shape.begin(), shape.end()},
                     file.substr(sizeof length + length + range[0], range[1] - range[0])};
  }
}

void EditedCheckpoint::set_floats(const std::string& name, std::vector<std::int64_t> shape,
                                  std::span<const float> values) {
  const auto* bytes = reinterpret_cast<const char*>(values.data());
  tensors[name] = {"F32", std::move(shape), {bytes, values.size_bytes()}};
}

fs::path EditedCheckpoint::save() const {
  std::vector<std::string> entries;
  std::string data;
  for (const auto& [name, tensor] : tensors) {
    entries.push_back(fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})",
                                  name, tensor.dtype, fmt::join(tensor.shape, ","), data.size(),
                                  data.size() + tensor.bytes.size()));
    data += tensor.bytes;
  }
  const std::string header = "{" + join(entries, ",") + "}";
  const std::uint64_t length = header.size();
  write_file(folder_ / file_name,
             std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data);
  return folder_;
}

}  // namespace infersweep::testing
