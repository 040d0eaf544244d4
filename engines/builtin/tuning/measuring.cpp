#include "tuning/measuring.hpp"

#include <fmt/core.h>

#include "check/trial.hpp"

namespace infersweep::tuning {
namespace {

using kernels::Problem;

constexpr int checked_rows = 6;

/// No candidate takes a hundredth of this on a real GPU.
constexpr double candidate_deadline_seconds = 20;

/// Attention is tried on a prompt of at most this many rows.
constexpr int most_prompt_rows = 4096;

Outcome try_candidate(kernels::Device& device, check::Trial& trial, const Problem& problem,
                      const std::string& candidate) {
  Outcome outcome{name_of(problem), candidate};
  device.choose({{outcome.problem, candidate}});
  const std::size_t fallbacks = device.info().fallbacks.size();
  // Most steps have fewer rows than their class, and then end within a tile.
  const int rows = rows_of(problem);
  const double error =
      std::max(trial.error(rows, checked_rows), rows > 4 ? trial.error(rows - 1, 2) : 0);
  if (!(error <= trial.tolerance())) {
    outcome.failure =
        fmt::format("its results are wrong, with an error of {:.3g} where {:.3g} is allowed", error,
                    trial.tolerance());
  } else if (device.info().fallbacks.size() > fallbacks) {
    outcome.failure = "it has no kernel for the shape";
  } else {
    outcome.seconds = trial.seconds(rows);
  }
  return outcome;
}

}  // namespace

void measure_candidates(kernels::Device& device, const Request& request, Journal& journal) {
  device.reserve_workspace(request.limits);
  device.set_deadline(candidate_deadline_seconds);
  const auto shape_of = [](const Problem& problem) { return name_of(with_rows(problem, 1)); };
  for (auto first = request.problems.begin(); first != request.problems.end();) {
    const auto end = std::find_if(first, request.problems.end(), [&](const Problem& other) {
      return shape_of(other) != shape_of(*first);
    });
    const int most_rows = rows_of(*(end - 1));
    std::unique_ptr<check::Trial> trial;
    for (; first != end; ++first) {
      const std::string name = name_of(*first);
      if (journal.is_closed(name)) {
        continue;
      }
      if (!trial) {
        trial = check::make_trial(
            device, *first,
            most_rows > 0 ? most_rows : std::min(request.limits.sequence_rows(), most_prompt_rows));
      }
      for (const std::string& candidate : device.candidates(*first)) {
        if (journal.needs(name, candidate)) {
          journal.announce(name, candidate);
          journal.record(try_candidate(device, *trial, *first, candidate));
        }
      }
      journal.close(name);
    }
  }
}

}  // namespace infersweep::tuning
