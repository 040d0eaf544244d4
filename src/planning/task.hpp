#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "eval/gsm8k.hpp"
#include "job/job.hpp"
#include "recipes/recipe_book.hpp"

namespace infersweep::sweep {

/// What a search for the highest concurrency within an SLO knows so far. It doubles from the lowest
/// and then halves the gap, since high concurrencies are the dear ones to measure.
struct Bracket {
  int highest = 0;  ///< The search may try up to this. It is 0 for a job that is no search.
  int met = 0;      ///< It is the highest that met the SLO, or 0.
  int missed = 0;   ///< It is the lowest that did not, or 0.

  /// Returns the concurrency to try next, or nothing once `met` is the answer.
  std::optional<int> note(int concurrency, bool meets) {
    (meets ? met : missed) = concurrency;
    if (met == 0 || met >= highest || missed == met + 1) {
      return std::nullopt;
    }
    return missed == 0 ? std::min(2 * met, highest) : (met + missed) / 2;
  }
};

/// One repetition of a job.
struct Task {
  const Job* job = nullptr;
  int repetition = 1;
  const recipes::RecipeBook* recipes = nullptr;
  const eval::Gsm8kOptions* eval = nullptr;
  const std::string* kernel_choices = nullptr;  ///< It becomes Launch::kernel_choices.
  Bracket bracket;
};

/// A task with what the sweep knows of it. It stays small, since there may be very many.
struct WorkItem {
  Task task;
  int number = 0;  ///< It counts from 1.
  std::string job_id;
  int attempt = 1;  ///< It is the number of the next attempt.
  int retries = 0;  ///< It counts only those of this invocation.

  std::string problem;  ///< It says why the job cannot run as written, or is "".
  std::string pool;     ///< The lanes of this pool may run it.
  std::string resume_hash;
  /// In a resumed run, this names the engine that served the config's kept jobs, or is empty.
  std::string kept_engine;
  std::uint64_t server = 0;  ///< It is equal for the items that can share a server.
  std::uint64_t curve = 0;
};

}  // namespace infersweep::sweep
