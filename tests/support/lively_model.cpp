#include "support/lively_model.hpp"

#include <cmath>
#include <numeric>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "cpu/cpu_device.hpp"
#include "model/tensor_table.hpp"

namespace infersweep::testing {
namespace {

std::vector<float> draw(const weights::TensorSpec& tensor) {
  std::vector<float> values(
      std::reduce(tensor.shape.begin(), tensor.shape.end(), std::int64_t{1}, std::multiplies()));
  const bool is_matrix = tensor.shape.size() > 1 && !tensor.name.ends_with("bias");
  const float size = is_matrix ? std::sqrt(3 / static_cast<float>(tensor.shape.back())) : 0.5F;
  // A slow decay lets the recurrent state remember.
  const float centre = tensor.neutral.value_or(tensor.name.ends_with("A_log") ? -2 : 0);
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] =
        centre + size * (2 * unit_interval(random_bits(stable_hash(tensor.name), index)) - 1);
  }
  return values;
}

}  // namespace

LivelyModel::LivelyModel(const std::string& fixture_name, int vocabulary)
    : checkpoint_(fixture_name), folder_(checkpoint_.save()) {
  std::string text = read_text(folder_ / "config.json");
  text = replace_all(text, R"("num_attention_heads": 3)", R"("num_attention_heads": 5)");
  // Ranks that share a group round its parts, and that would upset too many close choices.
  text = replace_all(text, R"("o_groups": 2)", R"("o_groups": 4)");
  text = replace_all(text, R"("tie_word_embeddings": true)", R"("tie_word_embeddings": false)");
  for (const char* usual : {R"("vocab_size": 411)", R"("vocab_size": 48)"}) {
    text = replace_all(text, usual, fmt::format(R"("vocab_size": {})", vocabulary));
  }
  write_file(folder_ / "config.json", text);

  model::Config config = model::read_config(JsonField::parse(text, fixture_name));
  if (config.draft_layers > 0) {
    add_draft_head(config);
  }
  kernels::Arena sizer;
  checkpoint_.tensors.clear();
  for (weights::TensorSpec& tensor :
       model::make_tensor_table(config, {}, *kernels::cpu::make_device(1), sizer).tensors()) {
    if (tensor.is_optional || checkpoint_.tensors.contains(tensor.name)) {
      continue;
    }
    if (tensor.index_limit > 0) {
      std::vector<float> drawn(tensor.shape[0] * tensor.shape[1]);
      weights::make_synthetic(0)->read(tensor, 0, std::span(drawn));
      const std::vector<std::int32_t> indices(drawn.begin(), drawn.end());
      checkpoint_.tensors[tensor.name] = {
          "I32",
          tensor.shape,
          {reinterpret_cast<const char*>(indices.data()), sizeof(std::int32_t) * indices.size()}};
      continue;
    }
    const std::vector<float> values = draw(tensor);
    if (config.experts.interleaved && tensor.shape.size() == 3) {
      std::swap(tensor.shape[1], tensor.shape[2]);
    }
    checkpoint_.set_floats(tensor.name, tensor.shape, values);
  }
  folder_ = checkpoint_.save();
}

}  // namespace infersweep::testing
