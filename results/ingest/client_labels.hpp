#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "json/json.hpp"

namespace infersweep::ingest {

/// What the user says of a client's results, by the keys of a result row.
using GivenLabels = std::map<std::string, std::string, std::less<>>;

inline constexpr const char* num_prompts_forms =
    "a number, 10x for ten times the concurrency, or 'completed' if none failed";

/// Reads pairs of the form KEY=VALUE. Throws UsageError for an unknown key or an empty value.
GivenLabels read_given_labels(const std::vector<std::string>& pairs);

/// The labels of one result of vLLM's or SGLang's client. The user's come first, then the result's
/// own keys, where vLLM's --metadata puts them, and then what follows from its other contents.
class ClientLabels {
 public:
  /// `given` must outlive this object.
  ClientLabels(const JsonField& result, const GivenLabels& given);

  /// Returns "" for a label that nothing gives.
  [[nodiscard]] std::string text(std::string_view key) const;

  /// Throws for a label that is no positive whole number.
  [[nodiscard]] std::optional<int> whole(std::string_view key) const;

  /// Reads `num_prompts`. It is a number, a multiple of the concurrency such as "10x", or the word
  /// "completed", by which the user vouches that no request failed.
  [[nodiscard]] std::optional<std::int64_t> requests_sent(std::int64_t completed) const;

  /// Returns the flags that would give the labels that a sample cannot do without.
  [[nodiscard]] std::vector<std::string> missing() const;

 private:
  void infer_from_server(const JsonField& server);

  JsonField result_;
  const GivenLabels& given_;
  GivenLabels inferred_;
};

}  // namespace infersweep::ingest
