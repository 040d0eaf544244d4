#include "load/refusals.hpp"

#include <algorithm>

#include "core/strings.hpp"

namespace infersweep::load {
namespace {

bool says(const Record& record, std::initializer_list<std::string_view> phrases) {
  const std::string message = to_lower(record.error);
  return std::ranges::any_of(phrases, [&](auto phrase) { return contains(message, phrase); });
}

}  // namespace

bool refuses_token_ids(const Record& record) {
  // In front of a chat model, LiteLLM answers 500 with "Unmapped prompt format".
  return !overflows_context(record) &&
         (was_refused(record) || (record.status == 500 && says(record, {"prompt"})));
}

bool refuses_max_tokens(const Record& record) {
  // vLLM names both fields when only the number is too large.
  return was_refused(record) && says(record, {"max_tokens", "max_completion_tokens"}) &&
         !says(record, {"too large", "context", "exceed", "at most", "greater than", "less than"});
}

bool overflows_context(const Record& record) {
  // AgentX knows the first four. The others are llama.cpp's, SGLang's and vLLM's.
  return !record.ok() &&
         says(record,
              {"context length", "maximum context", "context_length_exceeded", "prompt is too long",
               "available context size", "maximum allowed length", "maximum model length"});
}

}  // namespace infersweep::load
