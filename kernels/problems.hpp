#pragma once

// A problem is an op at one shape, for which a device may have several candidate kernels.

#include <map>
#include <string>
#include <variant>

#include "kernels/layer_views.hpp"

namespace infersweep::kernels {

/// One choice holds for all steps with more rows than the class before, and at most this many. The
/// last class also takes all larger steps.
inline constexpr int row_classes[] = {1, 4, 16, 32, 64, 128, 256, 1024, 4096};

int row_class(int rows);

struct LinearProblem {
  WeightShape weight;
  int rows = 0;
};

struct ExpertProblem {
  WeightShape gate_up;
  WeightShape down;
  bool has_bias = false;
  int experts = 0;  ///< The router chooses among this many.
  int held = 0;     ///< The device has this many of them.
  int chosen = 0;
  int rows = 0;
};

/// Attention of a prompt, with no window and no sinks.
struct AttentionProblem {
  HeadLayout heads;
  CacheFormat format = CacheFormat::bf16;
  bool has_sinks = false;
};

/// Latent attention of a prompt, with no indexer.
struct LatentProblem {
  LatentLayout layout;
  CacheFormat format = CacheFormat::bf16;
};

using Problem = std::variant<LinearProblem, ExpertProblem, AttentionProblem, LatentProblem>;

/// Returns the same problem for a step of so many rows. That of a prompt stays as it is.
Problem with_rows(Problem problem, int rows);

/// Returns the rows of the step, or 0 for the problem of a prompt.
int rows_of(const Problem& problem);

/// Returns text such as "linear fp8 4096 to 6144, 64 rows". Problems of one name share a choice.
std::string name_of(const Problem& problem);

/// For each problem's name, this has the name of the candidate that runs.
using KernelChoices = std::map<std::string, std::string>;

/// As a problem's name, this stands for all that have no entry and that the candidate suits.
inline constexpr const char* any_problem = "*";

}  // namespace infersweep::kernels
