#include "load/workload.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <random>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/json.hpp"
#include "base/numbers.hpp"

namespace infersweep::load {
namespace {

/// NumPy's legacy `randint`, which masks a Mersenne Twister's output and rejects what is too large.
int draw_length(std::mt19937& generator, int nominal, double range_ratio) {
  const int lowest = std::max(1, static_cast<int>(nominal * range_ratio));
  const auto span = static_cast<std::uint32_t>(nominal - lowest);
  if (span == 0) {
    return nominal;
  }
  const std::uint32_t mask = std::bit_ceil(span + 1) - 1;
  while (true) {
    if (const std::uint32_t offset = generator() & mask; offset <= span) {
      return lowest + static_cast<int>(offset);
    }
  }
}

}  // namespace

std::vector<Request> draw_requests(const Workload& workload) {
  std::mt19937 generator(workload.length_seed);
  std::vector<Request> requests(workload.requests);
  std::uint64_t index = 0;
  for (Request& request : requests) {
    request.input_tokens = draw_length(generator, workload.input_length, workload.range_ratio);
    request.prompt_seed = random_bits(workload.prompt_seed, index++);
  }
  for (Request& request : requests) {
    request.output_tokens = draw_length(generator, workload.output_length, workload.range_ratio);
  }
  return requests;
}

std::string completion_body(const Request& request, const std::string& model, int vocabulary) {
  std::string body =
      fmt::format(R"({{"model":{},"max_tokens":{},"temperature":0,"ignore_eos":true,"stream":true,)"
                  R"("stream_options":{{"include_usage":true}},"prompt":[)",
                  to_text(Json(model)), request.output_tokens);
  for (int position = 0; position < request.input_tokens; ++position) {
    if (position > 0) {
      body += ',';
    }
    const fmt::format_int token(random_bits(request.prompt_seed, position) % vocabulary);
    body.append(token.data(), token.size());
  }
  return body + "]}";
}

}  // namespace infersweep::load
