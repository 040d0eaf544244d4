#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace infersweep::load {

/// Lengths run from this share of their nominal value up to it.
inline constexpr double default_range_ratio = 0.8;

struct Workload {
  int input_length = 0;  ///< Nominal, in tokens.
  int output_length = 0;
  double range_ratio = default_range_ratio;
  int requests = 0;
  std::uint32_t length_seed = 0;

  /// Apart from the lengths' seed, so that repeats have equal lengths and yet share no prompt.
  std::uint64_t prompt_seed = 0;
};

/// A request's prompt is made from its seed when it is needed.
struct Request {
  int input_tokens = 0;
  int output_tokens = 0;
  std::uint64_t prompt_seed = 0;
};

/// With length seed 0, these are the very lengths that InferenceX's client draws.
std::vector<Request> draw_requests(const Workload& workload);

/// The body of a streaming call to /v1/completions. The prompt is random token ids below
/// `vocabulary`: text would change its length when the server tokenised it.
std::string completion_body(const Request& request, const std::string& model, int vocabulary);

}  // namespace infersweep::load
