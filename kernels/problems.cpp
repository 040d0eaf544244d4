#include "kernels/problems.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "kernels/coded_rows.hpp"

namespace infersweep::kernels {
namespace {

std::string format_of(const WeightShape& shape) {
  return fmt::format("{}{}", name_of(shape.format), shape.may_narrow_inputs ? "+inputs" : "");
}

const char* format_of(CacheFormat format) {
  return format == CacheFormat::fp8 ? "fp8" : "bf16";
}

std::string describe(const LinearProblem& problem) {
  const WeightShape& shape = problem.weight;
  return fmt::format("{} {} {} to {}, {} rows", shape.gated ? "swiglu" : "linear", format_of(shape),
                     shape.columns, shape.rows, row_class(problem.rows));
}

std::string describe(const ExpertProblem& problem) {
  return fmt::format("experts {} and {}{} {} by {}, {} of {}, {} held, {} rows",
                     format_of(problem.gate_up), format_of(problem.down),
                     problem.has_bias ? " with bias" : "", problem.down.rows, problem.down.columns,
                     problem.chosen, problem.experts, problem.held, row_class(problem.rows));
}

std::string describe(const AttentionProblem& problem) {
  const HeadLayout& heads = problem.heads;
  return fmt::format("prompt attention {}, {} on {} heads of {}{}", format_of(problem.format),
                     heads.query_heads, heads.kv_heads, heads.head_size,
                     problem.has_sinks ? " with sinks" : "");
}

std::string describe(const LatentProblem& problem) {
  const LatentLayout& layout = problem.layout;
  return fmt::format("prompt latent attention {}, {} heads of {}+{} and {} from {}",
                     format_of(problem.format), layout.heads, layout.plain_size, layout.rope_size,
                     layout.value_size, layout.rank);
}

}  // namespace

int row_class(int rows) {
  return *std::lower_bound(std::begin(row_classes), std::end(row_classes) - 1, rows);
}

Problem with_rows(Problem problem, int rows) {
  std::visit(
      [&](auto& kind) {
        if constexpr (requires { kind.rows; }) {
          kind.rows = rows;
        }
      },
      problem);
  return problem;
}

int rows_of(const Problem& problem) {
  return std::visit(
      [](const auto& kind) {
        if constexpr (requires { kind.rows; }) {
          return kind.rows;
        }
        return 0;
      },
      problem);
}

std::string name_of(const Problem& problem) {
  return std::visit([](const auto& kind) { return describe(kind); }, problem);
}

}  // namespace infersweep::kernels
