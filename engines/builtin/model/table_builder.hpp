#pragma once

#include "model/tensor_table.hpp"

namespace infersweep::model {

/// Some rows of a checkpoint's linear module, and the format that they take on the device.
struct Module {
  std::string name;
  kernels::WeightFormat format;
  MatrixPart part;
  std::optional<VectorPart> bias;
  bool narrows_inputs = true;  ///< It is false if the checkpoint was made for wider inputs.

  [[nodiscard]] Module pick(const weights::Picks& rows) const;
  [[nodiscard]] Module rows(Range range) const { return pick({range.count, range.first}); }

  /// Only the part with the first column keeps the bias. A part whose groups of weights would each
  /// need two scales becomes bf16.
  [[nodiscard]] Module columns(Range range) const;
};

/// Adds entries to a TensorTable and gives them their addresses. It knows no tensor's name.
class TableBuilder {
 public:
  TableBuilder(const weights::Quantization& quantization, bool narrows_inputs,
               const kernels::Device& device, kernels::Arena& arena, kernels::Arena& expert_arena,
               const weights::TensorSource* checkpoint, TensorTable& table)
      : quantization_(quantization),
        narrows_inputs_(narrows_inputs),
        device_(device),
        arena_(arena),
        expert_arena_(expert_arena),
        checkpoint_(checkpoint),
        table_(table) {}

  [[nodiscard]] bool checkpoint_has(const std::string& tensor) const {
    return checkpoint_ != nullptr && checkpoint_->has(tensor);
  }

  /// Returns a module in the encoding that the config declares for it, or else converted to
  /// `precision`.
  [[nodiscard]] Module module(const std::string& name, int rows, int columns,
                              kernels::WeightFormat precision, bool has_bias = false) const;

  /// Returns a module that no checkpoint quantises, whatever its config seems to say.
  [[nodiscard]] static Module plain_module(const std::string& name, int rows, int columns,
                                           kernels::WeightFormat precision, bool has_bias = false);

  /// The modules must have one format. With `gated` they are a gate and an up projection.
  kernels::Weight matrix(const std::vector<Module>& modules, Use use = Use::all_tokens,
                         bool gated = false);
  Projection projection(const std::vector<Module>& modules);
  kernels::WeightStack stack(const std::vector<std::vector<Module>>& matrices, Use use,
                             bool gated = false);

  const float* vector(std::vector<VectorPart> parts, float offset = 0);
  const float* vector(const std::string& tensor, int width, std::optional<Range> part = {});
  const float* norm(const std::string& module, int width, float offset);

 private:
  const weights::Quantization& quantization_;
  bool narrows_inputs_;
  const kernels::Device& device_;
  kernels::Arena& arena_;
  kernels::Arena& expert_arena_;
  const weights::TensorSource* checkpoint_;
  TensorTable& table_;
};

}  // namespace infersweep::model
