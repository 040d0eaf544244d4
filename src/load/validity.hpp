#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "job/load_options.hpp"
#include "load/record.hpp"
#include "power/recorder.hpp"

namespace infersweep::load {

/// A figure over all requests still stands if up to this share of them have tokens without a time.
inline constexpr double overlooked_untimed_share = 0.05;

/// Returns "3 of 40 requests failed; the first: ...", or "" if all succeeded.
std::string describe_failures(const Measurement& measurement);

bool any_succeeded(const Measurement& measurement);

struct Fault {
  /// Only `paused` says nothing about the server, so a sweep then tries the job again.
  enum class Kind {
    failures,
    cut_short,
    short_outputs,
    long_outputs,
    uncounted_tokens,
    prompt_drift,
    cache_hits,
    concurrency_not_reached,
    client_bound,
    paused,
    shared_device,
    fell_behind,
    overflows,
    stalled
  };

  Kind kind;
  std::string message;
};

const char* name_of(Fault::Kind kind);

struct Validity {
  std::vector<Fault> faults;       ///< They say why the figures do not stand for the workload.
  std::vector<std::string> notes;  ///< A reader should know these, though the figures stand.

  /// This is the note, if any, that explains why more than a few requests lack a TTFT or a TPOT.
  std::string why_figures_are_absent;

  [[nodiscard]] bool valid() const { return faults.empty(); }

  [[nodiscard]] std::string reasons() const;
};

Validity judge(const Measurement& measurement, const LoadOptions& options);

/// What the replay of a trace adds to its measurement.
struct ReplayFacts {
  /// These notes say how the load fell short of its traces, so listings show them too.
  std::vector<std::string> remarks;
  std::string dataset = "{}";            ///< This JSON object says where the traces came from.
  std::vector<Record> warm_ups;          ///< Their times count from the start of the warm-up.
  std::optional<double> ideal_hit_rate;  ///< A cache that never evicts would hold this share.
  std::optional<double>
      hit_rate;  ///< The server says that it had this share of the prompts cached.
  int overflows =
      0;  ///< The server's context was too short for this many requests, which have no record.
};

struct MeasuredLoad {
  Measurement measurement;
  Validity validity;
  int warm_ups = 0;
  bool prompts_were_text = false;
  bool repeated_prompts = false;  ///< Its file had fewer prompts than it sent.
  std::uint64_t prompt_seed = 0;
  std::optional<std::uint64_t> dataset_fingerprint;
  std::optional<power::Recording> power;
  std::optional<ReplayFacts> replay;
};

}  // namespace infersweep::load
