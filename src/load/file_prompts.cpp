#include "load/file_prompts.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <span>

#include "core/numbers.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "load/file_sessions.hpp"
#include "load/record.hpp"
#include "load/sessions.hpp"
#include "load/shared_openings.hpp"
#include "platform/interrupt.hpp"

namespace infersweep::load {
namespace {

constexpr int default_count = 1000;

/// The bounds that vLLM's and InferenceX's clients put on ShareGPT.
constexpr int sharegpt_max_input = 1024;
constexpr int sharegpt_max_total = 2048;

/// A template and a BOS that we cannot count are allowed this many cached tokens.
constexpr int guessed_overhead = 64;

/// Where nothing can count a prompt's own tokens, this gives a number that is not too high.
constexpr std::size_t most_bytes_per_text_token = 5;

/// Turns entries into what is sent.
class PromptMaker {
 public:
  PromptMaker(const ModelText& model, const Server& server, const LoadOptions& options,
              bool as_text)
      : counter_(model, server, options),
        model_(model),
        server_(server),
        options_(options),
        as_text_(as_text) {}

  /// Nothing if it is too long.
  std::optional<FilePrompt> make(FileRecord entry) {
    const bool is_templated = server_.chat || options_.chat_template;
    if (is_templated && !entry.tokens.empty()) {
      fail("{} has token ids, which take no chat template", options_.dataset_path);
    }
    if (is_templated && entry.messages.empty()) {
      entry.messages = {{"user", entry.text}};
    }
    FilePrompt prompt = entry.messages.empty() ? plain(entry) : templated(entry);
    prompt.prompt_fields = entry.prompt_fields;
    prompt.sampling_fields = entry.sampling_fields;
    prompt.temperature = entry.temperature;
    Request& request = prompt.request;
    request.has_tools_or_stop = contains(entry.prompt_fields, R"("tools":)") ||
                                contains(entry.sampling_fields, R"("stop":)");
    request.output_tokens = output_length(entry);
    if (options_.lengths_are_limits) {
      request.output_tokens = std::min(request.output_tokens, options_.output_length);
    }
    prompt.pacing = std::move(entry.pacing);
    if (const std::string& session = prompt.pacing.session; !session.empty()) {
      int& earlier = session_tokens_[session];
      request.input_tokens += prompt.pacing.question.empty() ? 0 : earlier;
      earlier = std::min(request.input_tokens + request.output_tokens, max_length);
    }
    if (options_.lengths_are_limits) {
      return request.input_tokens <= options_.input_length ? std::optional(prompt) : std::nullopt;
    }
    const bool fits = entry.reply.empty() || options_.replay.multi_turn ||
                      (request.input_tokens <= sharegpt_max_input &&
                       (options_.file_output_length ||
                        request.input_tokens + request.output_tokens <= sharegpt_max_total));
    return fits ? std::optional(prompt) : std::nullopt;
  }

  /// Returns the tokens that a cache may hold of any prompt, from other loads' templates.
  int template_tokens() {
    return has_templated_ ? overhead_with("").value_or(guessed_overhead) : 1;
  }

 private:
  static FilePrompt counted(std::string member, const std::optional<Tokens>& tokens, int shared) {
    constexpr std::size_t bytes_per_token = 4;
    const std::size_t size = tokens ? tokens->size() : member.size() / bytes_per_token;
    return {.request = {.input_tokens = static_cast<int>(size),
                        .input_is_exact = tokens.has_value(),
                        .shared_tokens = shared},
            .member = std::move(member),
            .tokens = tokens.value_or(Tokens())};
  }

  FilePrompt plain(const FileRecord& entry) {
    if (!entry.tokens.empty()) {
      return counted(prompt_member(entry.tokens), entry.tokens, 0);
    }
    const std::string text = counter_.without_start(entry.text);
    return counted(prompt_member(text), counter_.encode(text), 1);
  }

  /// Returns the tokens of a prompt that has these fields and next to no text, if they can be
  /// counted.
  std::optional<int> overhead_with(const std::string& fields) {
    if (fields != overhead_fields_) {
      const Messages example = {{"user", "A"}};
      const auto tokens = fields.empty() ? counter_.encode(example)
                                         : counter_.encode_chat(prompt_member(example) + fields);
      overhead_ = tokens ? std::optional(static_cast<int>(tokens->size())) : std::nullopt;
      overhead_fields_ = fields;
    }
    return overhead_;
  }

  static int least_tokens_in(const Messages& messages) {
    std::size_t bytes = 0;
    for (const ChatMessage& message : messages) {
      bytes += message.content.size();
    }
    return static_cast<int>(bytes / most_bytes_per_text_token);
  }

  FilePrompt chat(const FileRecord& entry) {
    const std::string text_alone = prompt_member(entry.messages);
    const std::string& member = entry.whole_messages.empty() ? text_alone : entry.whole_messages;
    const std::string countable = (entry.has_media ? text_alone : member) + entry.prompt_fields;
    const std::optional<int> overhead = overhead_with(entry.prompt_fields);
    FilePrompt prompt =
        counted(countable, counter_.encode_chat(countable), overhead.value_or(guessed_overhead));
    prompt.member = member;
    Request& request = prompt.request;
    if (entry.has_media) {
      // The media's tokens are the prompt's own, and we cannot count them. Tools, with the
      // template's words about them, are allowed a token for each byte instead.
      request.shared_tokens += static_cast<int>(entry.prompt_fields.size());
    } else if (!entry.prompt_fields.empty()) {
      // A server need not count tools as it renders them, but then both counts lack the same.
      request.own_tokens = overhead && request.input_is_exact
                               ? std::max(0, request.input_tokens - *overhead)
                               : least_tokens_in(entry.messages);
    }
    request.input_is_exact =
        request.input_is_exact && !entry.has_media && entry.prompt_fields.empty();
    return prompt;
  }

  FilePrompt templated(const FileRecord& entry) {
    has_templated_ = true;
    if (server_.chat) {
      return chat(entry);
    }
    const Messages& messages = entry.messages;
    const int overhead = overhead_with("").value_or(guessed_overhead);
    if (as_text_) {
      if (const auto text = counter_.render(messages)) {
        return counted(prompt_member(*text), counter_.encode(*text), overhead);
      }
    } else if (const auto tokens = counter_.encode(messages)) {
      return counted(prompt_member(*tokens), tokens, overhead);
    }
    counter_.refuse_template();
  }

  int output_length(const FileRecord& entry) {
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
  const LoadOptions& options_;
  bool as_text_;
  bool has_templated_ = false;
  std::map<std::string, int> session_tokens_;  ///< Each session has about so many so far.
  std::optional<int> overhead_;
  std::optional<std::string> overhead_fields_;  ///< `overhead_` was counted with these.
};

std::vector<std::size_t> order_of(const JsonRecords& file, const LoadOptions& options) {
  std::vector<std::size_t> order(file.size());
  std::iota(order.begin(), order.end(), 0);
  if (options.dataset == "sharegpt" && !options.keeps_file_order) {
    std::ranges::sort(
        order, {}, [&](std::size_t index) { return random_bits(options.seed.value_or(0), index); });
  }
  return order;
}

bool has_timestamps(const JsonRecords& file, const LoadOptions& options) {
  return options.dataset == "custom" && read_pacing(file.at(0)).milliseconds;
}

bool has_text_timestamps(const JsonRecords& file, const LoadOptions& options) {
  return options.dataset == "custom" && file.at(0)["timestamp"].is_string();
}

void check_pacing(const JsonRecords& file, std::size_t index, const Pacing& pacing, bool is_timed,
                  std::set<std::string>& sessions) {
  const bool opens = pacing.session.empty() || sessions.insert(pacing.session).second;
  if (is_timed ? opens && !pacing.milliseconds : pacing.milliseconds.has_value()) {
    file.at(index)["timestamp"].reject(is_timed ? "must be a number, as the first record's is"
                                                : "is set, and the first record has none");
  }
}

/// Sends each prompt once, in its session and at its time.
RequestBatch paced_batch(std::vector<FilePrompt> all, const Server& server,
                         const LoadOptions& options, std::uint64_t seed) {
  std::vector<SessionTurn> unpaced;
  unpaced.reserve(all.size());
  for (FilePrompt& prompt : all) {
    unpaced.push_back({prompt.request, std::move(prompt.pacing), unpaced.size()});
  }
  const auto turns =
      std::make_shared<const std::vector<SessionTurn>>(pace_turns(std::move(unpaced), options));
  const auto write = [turns, writer = BodyWriter(server, options),
                      prompts = std::make_shared<const std::vector<FilePrompt>>(std::move(all))](
                         std::size_t index, std::span<const Record> records) {
    const SessionTurn& turn = (*turns)[index];
    const FilePrompt& prompt = (*prompts)[turn.prompt];
    const std::string member = turn.request.after && !turn.pacing.question.empty()
                                   ? prompt_member(conversation_at(*turns, records, index))
                                   : prompt.member;
    // A session keeps to one adapter, whose cache has its history.
    const std::string& session = turn.pacing.session;
    return writer.write(member + prompt.prompt_fields + prompt.sampling_fields,
                        prompt.request.output_tokens,
                        session.empty() ? index : stable_hash(session), prompt.temperature);
  };
  const auto headers_of = [turns, &options, seed](std::size_t index) {
    const std::string& session = (*turns)[index].pacing.session;
    return session.empty() ? std::vector<std::string>()
                           : session_headers(options, random_bits(~seed, index),
                                             random_bits(seed, stable_hash(session)));
  };
  const bool quotes_replies = std::ranges::any_of(
      *turns, [](const SessionTurn& turn) { return !turn.pacing.question.empty(); });
  return {.requests = to_vector(*turns, &SessionTurn::request),
          .body_of = [write](std::size_t index) { return write(index, {}); },
          .follow_up = write,
          .headers_of = headers_of,
          .keep = quotes_replies ? Keep::text : Keep::timings};
}

}  // namespace

FileBatch read_file_prompts(const JsonRecords& file, std::optional<int> count,
                            const ModelText& model, const Server& server,
                            const LoadOptions& options, bool as_text, std::uint64_t seed) {
  PromptMaker maker(model, server, options, as_text);
  const bool is_timed = has_timestamps(file, options);
  const int most = count.value_or(is_timed ? max_requests : default_count);
  std::vector<FilePrompt> prompts;
  std::size_t passed_over = 0;
  std::set<std::string> sessions;
  for (const std::size_t index : order_of(file, options)) {
    throw_if_interrupted();
    std::vector<FileRecord> entries = read_file_records(file, index, options, server.chat);
    passed_over += entries.empty() ? 1 : 0;
    for (FileRecord& entry : entries) {
      if (std::ssize(prompts) == most) {
        break;
      }
      check_pacing(file, index, entry.pacing, is_timed, sessions);
      if (std::optional<FilePrompt> prompt = maker.make(std::move(entry))) {
        prompts.push_back(std::move(*prompt));
      } else {
        ++passed_over;
      }
    }
    if (std::ssize(prompts) == most) {
      break;
    }
  }
  if (prompts.empty()) {
    fail("every prompt in {} is too long or has no answer", options.dataset_path);
  }
  find_shared_openings(prompts, maker.template_tokens());

  FileBatch result;
  const std::size_t wanted = count.value_or(prompts.size());
  const bool is_paced = is_timed || !sessions.empty();
  const bool never_repeats = options.never_repeats || is_paced;
  const std::size_t requests = never_repeats ? prompts.size() : wanted;
  result.repeats_prompts = requests > prompts.size();
  if (has_text_timestamps(file, options)) {
    result.notes.emplace_back(
        "the file's timestamps are text, and only numbers of milliseconds pace a load");
  }
  if (passed_over > 0) {
    result.notes.push_back(fmt::format("left out as too long or unanswered: {} of the file",
                                       count_of(passed_over, "record")));
  }
  if (wanted > prompts.size()) {
    result.notes.push_back(fmt::format("the file has only {} for {} requests, so {}",
                                       count_of(prompts.size(), "prompt"), wanted,
                                       never_repeats ? "fewer are sent" : "they repeat"));
  }
  if (is_paced) {
    result.batch = paced_batch(std::move(prompts), server, options, seed);
    return result;
  }
  for (std::size_t index = 0; index < requests; ++index) {
    result.batch.requests.push_back(prompts[index % prompts.size()].request);
  }
  result.batch.body_of = [writer = BodyWriter(server, options),
                          prompts = std::move(prompts)](std::size_t index) {
    const FilePrompt& prompt = prompts[index % prompts.size()];
    return writer.write(prompt.member + prompt.prompt_fields + prompt.sampling_fields,
                        prompt.request.output_tokens, index, prompt.temperature);
  };
  return result;
}

bool check_file_prompts(const JsonRecords& file, const LoadOptions& options, bool is_chat) {
  const bool is_timed = has_timestamps(file, options);
  if (is_timed && options.rate) {
    file.at(0)["timestamp"].reject("paces the load, so request-rate cannot; use speed-factor");
  }
  if (!is_timed && options.replay.duration && options.dataset == "custom") {
    file.at(0)["timestamp"].reject("must be a number, since 'duration' goes by it");
  }
  if (options.replay.speed != 1 && has_text_timestamps(file, options)) {
    file.at(0)["timestamp"].reject("must be a number, since 'speed-factor' goes by it");
  }
  std::set<std::string> sessions;
  for (std::size_t index = 0; index < file.size() && (is_timed || index < default_count); ++index) {
    for (const FileRecord& entry : read_file_records(file, index, options, is_chat)) {
      check_pacing(file, index, entry.pacing, is_timed, sessions);
    }
  }
  return is_timed;
}

}  // namespace infersweep::load
