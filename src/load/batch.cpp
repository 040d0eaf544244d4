#include "load/batch.hpp"

#include <algorithm>

#include "core/strings.hpp"

namespace infersweep::load {

bool refuses_token_ids(const Record& record) {
  // In front of a chat model, LiteLLM answers 500 with "Unmapped prompt format".
  return was_refused(record) ||
         (record.status == 500 && contains(to_lower(record.error), "prompt"));
}

bool refuses_max_tokens(const Record& record) {
  if (!was_refused(record)) {
    return false;
  }
  const std::string message = to_lower(record.error);
  const auto says = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](auto phrase) { return contains(message, phrase); });
  };
  // vLLM names both fields when only the number is too large.
  return says({"max_tokens", "max_completion_tokens"}) &&
         !says({"too large", "context", "exceed", "at most", "greater than", "less than"});
}

}  // namespace infersweep::load
