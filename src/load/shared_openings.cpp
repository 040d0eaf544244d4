#include "load/shared_openings.hpp"

#include <algorithm>
#include <numeric>

namespace infersweep::load {
namespace {

/// A template may drop the syntax of the tools' JSON, so this gives no more tokens than they take.
constexpr std::size_t most_bytes_per_tool_token = 8;

/// Returns, for each text, the most bytes at its start that a different text has too.
std::vector<std::size_t> shared_starts(const std::vector<std::string_view>& texts) {
  std::vector<std::size_t> order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t index) { return texts[index]; });
  std::vector<std::size_t> shared(texts.size());
  for (std::size_t place = 1; place < order.size(); ++place) {
    const std::string_view left = texts[order[place - 1]];
    const std::string_view right = texts[order[place]];
    const std::size_t common =
        left == right ? 0 : std::ranges::mismatch(left, right).in1 - left.begin();
    for (const std::size_t index : {order[place - 1], order[place]}) {
      shared[index] = std::max(shared[index], common);
    }
  }
  return shared;
}

/// Either of two prompts may be served first, so each is allowed what they share.
void allow_shared_starts(std::span<FilePrompt> prompts) {
  std::vector<std::string_view> members;
  std::vector<std::string> with_fields;
  for (const FilePrompt& prompt : prompts) {
    members.emplace_back(prompt.member);
    with_fields.push_back(prompt.prompt_fields.empty() ? "" : prompt.prompt_fields + prompt.member);
  }
  const std::vector<std::size_t> in_members = shared_starts(members);
  const std::vector<std::size_t> in_fields =
      shared_starts({with_fields.begin(), with_fields.end()});
  for (std::size_t index = 0; index < prompts.size(); ++index) {
    Request& request = prompts[index].request;
    request.shared_share =
        static_cast<float>(in_members[index]) / static_cast<float>(members[index].size());
    if (request.own_tokens) {
      const std::size_t fields = prompts[index].prompt_fields.size();
      const std::size_t own_field_bytes = fields - std::min(fields, in_fields[index]);
      request.own_tokens =
          static_cast<int>(static_cast<float>(*request.own_tokens) * (1 - request.shared_share)) +
          static_cast<int>(own_field_bytes / most_bytes_per_tool_token);
    }
  }
}

/// In any order of service, the tokens to compute are the nodes of the prompts' prefix tree. In
/// sorted order, each prompt adds those after what it shares with the one before it.
void count_fresh_tokens(std::span<FilePrompt> prompts, int template_tokens) {
  std::vector<FilePrompt*> sorted(prompts.size());
  std::iota(sorted.begin(), sorted.end(), prompts.data());
  std::ranges::sort(sorted, {}, &FilePrompt::tokens);
  Tokens previous;
  for (FilePrompt* prompt : sorted) {
    Tokens tokens = std::exchange(prompt->tokens, {});
    const std::ptrdiff_t shared =
        previous.empty() ? template_tokens
                         : std::ranges::mismatch(tokens, previous).in1 - tokens.begin();
    prompt->request.fresh_tokens =
        static_cast<int>(std::max<std::ptrdiff_t>(0, std::ssize(tokens) - shared));
    previous = std::move(tokens);
  }
}

}  // namespace

void find_shared_openings(std::span<FilePrompt> prompts, int template_tokens) {
  allow_shared_starts(prompts);
  count_fresh_tokens(prompts, template_tokens);
}

}  // namespace infersweep::load
