#include "load/file_prompts.hpp"

#include <algorithm>
#include <numeric>

#include "base/interrupt.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "matrix/config_fields.hpp"

namespace infersweep::load {
namespace {

constexpr int default_count = 1000;

/// The bounds that vLLM's and InferenceX's clients put on ShareGPT.
constexpr int sharegpt_max_input = 1024;
constexpr int sharegpt_max_total = 2048;

/// A template and a BOS that we cannot count are allowed this many cached tokens.
constexpr int guessed_overhead = 64;

/// A record of the file. Exactly one form of the prompt is set.
struct Entry {
  std::string text;
  Tokens tokens;
  Messages messages;
  std::optional<int> output_tokens;
  std::string reply;  ///< Gives the output's length, in ShareGPT.
};

Entry read_own(const JsonField& record) {
  Entry entry;
  const JsonField prompt = record["prompt"].or_else(record["text"]);
  if (record["messages"].present()) {
    for (const JsonField& message : record["messages"].items()) {
      entry.messages.push_back({message["role"].string(), message["content"].string()});
    }
  } else if (prompt.is_array()) {
    entry.tokens = prompt.integers(0, text::max_vocabulary);
  } else if (prompt.present()) {
    entry.text = prompt.string();
  } else {
    record.reject(record["conversations"].present()
                      ? "is a ShareGPT conversation; set dataset-name to sharegpt"
                      : "needs a 'prompt' or 'messages'");
  }
  if (entry.text.empty() && entry.tokens.empty() && entry.messages.empty()) {
    record.reject("has an empty prompt");
  }
  for (const char* key : {"output_len", "max_tokens", "output_tokens"}) {
    if (record[key].present()) {
      entry.output_tokens = record[key].int32(1, matrix::max_length);
    }
  }
  return entry;
}

/// The first question and its answer. Nothing if there is no such pair, as often in the real file.
std::optional<Entry> read_sharegpt(const JsonField& record) {
  const JsonField list = record["conversations"].or_else(record["conversation"]);
  if (!list.present()) {
    record.reject("needs 'conversations'; for plain prompts set dataset-name to custom");
  }
  const std::vector<JsonField> turns = list.items();
  for (std::size_t index = 0; index + 1 < turns.size(); ++index) {
    const std::string speaker =
        turns[index]["from"].or_else(turns[index]["role"]).string_or("user");
    if (speaker == "human" || speaker == "user") {
      const auto said = [](const JsonField& turn) {
        return turn["value"].or_else(turn["content"]).string_or("");
      };
      Entry entry{.text = said(turns[index]), .reply = said(turns[index + 1])};
      return entry.text.empty() || entry.reply.empty() ? std::nullopt : std::optional(entry);
    }
  }
  return std::nullopt;
}

std::optional<Entry> read_entry(const JsonField& record, const matrix::LoadOptions& options) {
  return options.dataset == "sharegpt" ? read_sharegpt(record) : read_own(record);
}

struct Prompt {
  Request request;
  std::string member;
};

/// Turns entries into what is sent.
class PromptMaker {
 public:
  PromptMaker(const ModelText& model, const Server& server, const matrix::LoadOptions& options,
              bool as_text)
      : counter_(model, server, options),
        model_(model),
        server_(server),
        options_(options),
        as_text_(as_text) {}

  /// Nothing if it is too long.
  std::optional<Prompt> make(Entry entry) {
    const bool is_templated = server_.chat || options_.chat_template;
    if (is_templated && !entry.tokens.empty()) {
      fail("{} has token ids, which take no chat template", options_.dataset_path);
    }
    if (is_templated && entry.messages.empty()) {
      entry.messages = {{"user", entry.text}};
    }
    Prompt prompt = entry.messages.empty() ? plain(entry) : templated(entry.messages);
    Request& request = prompt.request;
    request.output_tokens = output_length(entry);
    if (options_.lengths_are_limits) {
      request.output_tokens = std::min(request.output_tokens, options_.output_length);
      return request.input_tokens <= options_.input_length ? std::optional(prompt) : std::nullopt;
    }
    const bool fits = entry.reply.empty() ||
                      (request.input_tokens <= sharegpt_max_input &&
                       (options_.file_output_length ||
                        request.input_tokens + request.output_tokens <= sharegpt_max_total));
    return fits ? std::optional(prompt) : std::nullopt;
  }

 private:
  static Prompt counted(std::string member, const std::optional<Tokens>& tokens, int shared) {
    constexpr std::size_t bytes_per_token = 4;
    const std::size_t size = tokens ? tokens->size() : member.size() / bytes_per_token;
    return {{.input_tokens = static_cast<int>(size),
             .input_is_exact = tokens.has_value(),
             .shared_tokens = shared},
            std::move(member)};
  }

  Prompt plain(const Entry& entry) {
    return entry.tokens.empty() ? counted(prompt_member(entry.text), counter_.encode(entry.text), 1)
                                : counted(prompt_member(entry.tokens), entry.tokens, 0);
  }

  Prompt templated(const Messages& messages) {
    if (!overhead_) {
      const auto tokens = counter_.encode(Messages{{"user", "A"}});
      overhead_ = tokens ? static_cast<int>(tokens->size()) : guessed_overhead;
    }
    if (server_.chat) {
      return counted(prompt_member(messages), counter_.encode(messages), *overhead_);
    }
    if (as_text_) {
      if (const auto text = counter_.render(messages)) {
        return counted(prompt_member(*text), counter_.encode(*text), *overhead_);
      }
    } else if (const auto tokens = counter_.encode(messages)) {
      return counted(prompt_member(*tokens), tokens, *overhead_);
    }
    counter_.refuse_template();
  }

  int output_length(const Entry& entry) {
    if (options_.file_output_length || entry.reply.empty()) {
      return options_.file_output_length.value_or(
          entry.output_tokens.value_or(options_.output_length));
    }
    const auto tokens = model_.tokenizer ? model_.tokenizer->encode(entry.reply, false)
                                         : counter_.encode(entry.reply);
    if (!tokens) {
      fail("cannot count the tokens of ShareGPT's answers: {}; set sharegpt-output-len",
           model_.why_no_tokenizer);
    }
    return std::max(1, static_cast<int>(tokens->size()));
  }

  PromptCounter counter_;
  const ModelText& model_;
  const Server& server_;
  const matrix::LoadOptions& options_;
  bool as_text_;
  std::optional<int> overhead_;
};

/// Real prompts begin alike, and a cache may fairly use that. A prompt that comes twice is no such
/// case.
void find_shared_openings(std::vector<Prompt>& prompts) {
  std::vector<Prompt*> sorted(prompts.size());
  std::iota(sorted.begin(), sorted.end(), prompts.data());
  std::ranges::sort(sorted, {}, &Prompt::member);
  for (std::size_t index = 1; index < sorted.size(); ++index) {
    const std::string& left = sorted[index - 1]->member;
    const std::string& right = sorted[index]->member;
    const auto common = static_cast<float>(std::ranges::mismatch(left, right).in1 - left.begin());
    for (Prompt* prompt : {sorted[index - 1], sorted[index]}) {
      float& share = prompt->request.shared_share;
      share =
          std::max(share, left == right ? 0 : common / static_cast<float>(prompt->member.size()));
    }
  }
}

std::vector<std::size_t> order_of(const JsonRecords& file, const matrix::LoadOptions& options) {
  std::vector<std::size_t> order(file.size());
  std::iota(order.begin(), order.end(), 0);
  if (options.dataset == "sharegpt") {
    std::ranges::sort(
        order, {}, [&](std::size_t index) { return random_bits(options.seed.value_or(0), index); });
  }
  return order;
}

}  // namespace

FileBatch read_file_prompts(const JsonRecords& file, std::optional<int> count,
                            const ModelText& model, const Server& server,
                            const matrix::LoadOptions& options, bool as_text) {
  PromptMaker maker(model, server, options, as_text);
  std::vector<Prompt> prompts;
  std::size_t passed_over = 0;
  for (const std::size_t index : order_of(file, options)) {
    throw_if_interrupted();
    std::optional<Entry> entry = read_entry(file.at(index), options);
    if (std::optional<Prompt> prompt = entry ? maker.make(std::move(*entry)) : std::nullopt) {
      prompts.push_back(std::move(*prompt));
    } else {
      ++passed_over;
    }
    if (std::ssize(prompts) == count.value_or(default_count)) {
      break;
    }
  }
  if (prompts.empty()) {
    fail("every prompt in {} is too long or has no answer", options.dataset_path);
  }
  find_shared_openings(prompts);

  FileBatch result;
  const std::size_t requests = count.value_or(prompts.size());
  if (passed_over > 0) {
    result.notes.push_back(fmt::format("left out as too long or unanswered: {} of the file",
                                       count_of(passed_over, "record")));
  }
  if (requests > prompts.size()) {
    result.notes.push_back(fmt::format("the file has only {} for {} requests, so they repeat",
                                       count_of(prompts.size(), "prompt"), requests));
  }
  for (std::size_t index = 0; index < requests; ++index) {
    result.batch.requests.push_back(prompts[index % prompts.size()].request);
  }
  result.batch.body_of = [writer = BodyWriter(server, options),
                          prompts = std::move(prompts)](std::size_t index) {
    const Prompt& prompt = prompts[index % prompts.size()];
    return writer.write(prompt.member, prompt.request.output_tokens, index);
  };
  return result;
}

void check_file_prompts(const JsonRecords& file, const matrix::LoadOptions& options) {
  for (std::size_t index = 0; index < std::min<std::size_t>(file.size(), default_count); ++index) {
    read_entry(file.at(index), options);
  }
}

}  // namespace infersweep::load
