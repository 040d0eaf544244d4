#include "model/table_builder.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"

namespace infersweep::model {
namespace {

kernels::WeightShape shape_of(const std::vector<Module>& modules, bool gated) {
  const Module& first = modules.front();
  kernels::WeightShape shape{first.format, 0, first.part.matrix.columns, gated};
  for (const Module& module : modules) {
    if (module.format != first.format) {
      fail("{} is {} and {} is {}, but they run as one matrix and need one format", first.name,
           name_of(first.format), module.name, name_of(module.format));
    }
    shape.rows += module.part.rows.count;
  }
  if (first.part.columns) {
    shape.columns = first.part.columns->count;
  }
  if (first.part.turned) {
    std::swap(shape.rows, shape.columns);
  }
  return shape;
}

}  // namespace

Module Module::pick(const weights::Picks& rows) const {
  Module picked = *this;
  picked.part.rows = rows;
  if (picked.bias) {
    picked.bias->elements = rows;
    picked.bias->elements.first += part.matrix.index * part.matrix.rows;
  }
  return picked;
}

Module Module::columns(Range range) const {
  Module cut = *this;
  if (range.count == part.matrix.columns) {
    return cut;
  }
  cut.part.columns = range;
  if (range.first > 0) {
    cut.bias.reset();
  }
  if (is_coded(format) && !keeps_groups(format, range.first, range.count)) {
    cut.part.widened_from = std::exchange(cut.format, kernels::WeightFormat::bf16);
  }
  return cut;
}

Module TableBuilder::plain_module(const std::string& name, int rows, int columns,
                                  kernels::WeightFormat precision, bool has_bias) {
  Module module{.name = name,
                .format = precision,
                .part = {{.name = name + ".weight", .rows = rows, .columns = columns}, {rows}}};
  if (has_bias) {
    module.bias = {{name + ".bias", {rows}}, {rows}};
  }
  return module;
}

Module TableBuilder::module(const std::string& name, int rows, int columns,
                            kernels::WeightFormat precision, bool has_bias) const {
  Module module = plain_module(name, rows, columns, precision, has_bias);
  if (const auto [encoding, narrows_inputs] = quantization_.scheme_of(name);
      is_coded(encoding->format)) {
    module.format = encoding->format;
    module.narrows_inputs = narrows_inputs;
    module.part.matrix.encoding = checkpoint_ != nullptr ? encoding : &weights::encodings::plain;
    weights::StoredMatrix& stored = module.part.matrix;
    stored.has_other_scales =
        encoding->other_scales != nullptr && checkpoint_has(stored.name + encoding->other_scales);
  }
  return module;
}

kernels::WeightStack TableBuilder::stack(const std::vector<std::vector<Module>>& matrices, Use use,
                                         bool gated) {
  std::vector<VectorPart> biases;
  for (const std::vector<Module>& modules : matrices) {
    for (const Module& module : modules) {
      if (module.bias) {
        biases.push_back(*module.bias);
      }
    }
  }
  kernels::WeightShape shape = shape_of(matrices.front(), gated);
  shape.may_narrow_inputs = narrows_inputs_ && is_coded(shape.format) &&
                            use != Use::sampled_tokens &&
                            std::ranges::all_of(matrices.front(), &Module::narrows_inputs);
  const std::size_t stride = round_up<std::size_t>(device_.weight_bytes(shape), 256);
  if (matrices.front().front().part.widened_from) {
    table_.widened += matrices.size() * shape.rows * shape.columns;
  }
  kernels::Arena& arena = use == Use::routed_tokens ? expert_arena_ : arena_;
  kernels::WeightStack stack{{shape, arena.take<std::byte>(stride * matrices.size())},
                             static_cast<int>(matrices.size()),
                             stride};
  if (!biases.empty()) {
    stack.first.bias = vector(std::move(biases));
  }
  for (int index = 0; index < stack.count; ++index) {
    // While only the size is sought there is no memory to point into.
    MatrixEntry entry{stack.first.data == nullptr ? stack.first : stack[index], use};
    for (const Module& module : matrices[index]) {
      entry.parts.push_back(module.part);
    }
    table_.matrices.push_back(std::move(entry));
  }
  return stack;
}

kernels::Weight TableBuilder::matrix(const std::vector<Module>& modules, Use use, bool gated) {
  return stack({modules}, use, gated).first;
}

Projection TableBuilder::projection(const std::vector<Module>& modules) {
  Projection fused;
  for (auto first = modules.begin(); first != modules.end();) {
    const auto end = std::find_if(first, modules.end(), [&](const Module& next) {
      return next.format != first->format || next.bias.has_value() != first->bias.has_value();
    });
    fused.push_back(matrix({first, end}));
    first = end;
  }
  return fused;
}

const float* TableBuilder::vector(std::vector<VectorPart> parts, float offset) {
  std::size_t width = 0;
  for (const VectorPart& part : parts) {
    width += part.elements.count;
  }
  table_.vectors.push_back({arena_.take<float>(width), std::move(parts), offset});
  return table_.vectors.back().values;
}

const float* TableBuilder::vector(const std::string& tensor, int width, std::optional<Range> part) {
  const Range range = part.value_or(Range{0, width});
  return vector({{{tensor, {width}}, {range.count, range.first}}});
}

const float* TableBuilder::norm(const std::string& module, int width, float offset) {
  return vector({{{.name = module + ".weight", .shape = {width}, .neutral = 1 - offset}, {width}}},
                offset);
}

}  // namespace infersweep::model
