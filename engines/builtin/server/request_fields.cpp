#include "server/request_fields.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "core/error.hpp"
#include "core/strings.hpp"

namespace infersweep::server {
namespace {

/// Names with spaces between them, and the values at which those fields ask for nothing, as JSON
/// with spaces between. Fields without such values may hold anything.
struct Fields {
  std::string_view names;
  std::string_view neutral_values;
};

using Table = std::vector<Fields>;

constexpr Fields honoured_in_generation = {
    "model max_tokens max_completion_tokens min_tokens temperature top_k top_p min_p "
    "repetition_penalty seed n best_of stop stop_token_ids ignore_eos stream stream_options "
    "parallel_tool_calls presence_penalty frequency_penalty logit_bias logprobs prompt_logprobs "
    "add_special_tokens skip_special_tokens return_token_ids return_tokens_as_token_ids "
    "response_format"};

constexpr Fields honoured_in_chat = {
    "messages add_generation_prompt chat_template_kwargs reasoning_effort tools"};

/// These label, bill or schedule a request, or tune something that is refused or never done.
constexpr Fields without_effect = {
    "user metadata store service_tier safety_identifier prompt_cache_key prompt_cache_retention "
    "request_id rid priority custom_labels cache_prompt "
    "spaces_between_special_tokens"};

/// generation_config.json may set these too.
const Table unimplemented_sampling = {
    {"top_a no_repeat_ngram_size min_new_tokens "
     "min_length epsilon_cutoff eta_cutoff penalty_alpha mirostat dry_multiplier xtc_probability "
     "dynatemp_range encoder_no_repeat_ngram_size diversity_penalty",
     "0"},
    {"repeat_penalty typical_p num_beams num_beam_groups guidance_scale encoder_repetition_penalty",
     "1"},
    {"bad_words bad_words_ids suppress_tokens begin_suppress_tokens sequence_bias", "[] {}"},
    {"forced_bos_token_id forced_eos_token_id exponential_decay_length_penalty top_h dola_layers "
     "watermarking_config constraints force_words_ids",
     "null"},
    {"use_beam_search token_healing", "false"}};

const Table other_unimplemented = {
    {"continue_final_message "
     "include_stop_str_in_output no_stop_trim return_hidden_states return_routed_experts "
     "return_cached_tokens_details return_spec_tokens_details return_prompt_token_ids "
     "return_meta_info return_prompt_text return_token_offsets return_assistant_tokens_mask "
     "return_tokens return_progress timings_per_token post_sampling_probs use_audio_in_video",
     "false"},
    {"include_reasoning separate_reasoning stream_reasoning", "true"},
    {"n_probs n_keep min_keep routed_experts_start_len", "0"},
    {"length_penalty", "1"},
    {"n_predict id_slot top_n_sigma", "-1"},
    {"suffix grammar", R"("")"},
    {"functions documents lora stop_regex", "[]"},
    {"vllm_xargs custom_params mm_processor_kwargs media_io_kwargs", "{}"},
    {"tool_choice function_call", R"("none" "auto")"},
    {"modalities", R"(["text"])"},
    {"verbosity", R"("medium")"}};

Table joined(std::initializer_list<Table> tables) {
  Table all;
  for (const Table& table : tables) {
    all.insert(all.end(), table.begin(), table.end());
  }
  return all;
}

using Lookup = std::map<std::string_view, std::string_view>;

Lookup by_name(const Table& table) {
  Lookup lookup;
  for (const auto& [names, neutral_values] : table) {
    for (const std::string_view name : split(names, ' ')) {
      lookup[name] = neutral_values;
    }
  }
  return lookup;
}

const Lookup& fields_of(Place place) {
  static const Table generation = joined(
      {{honoured_in_generation, without_effect}, unimplemented_sampling, other_unimplemented});
  static const std::map<Place, Lookup> lookups = {
      // A client that applies the chat template itself may still send that template's arguments.
      {Place::completion,
       by_name(joined(
           {generation,
            {{"prompt echo chat_template_kwargs"}, {"top_logprobs", "0"}, {"tools", "[]"}}}))},
      {Place::chat,
       by_name(joined({generation, {honoured_in_chat, {"top_logprobs"}, {"echo", "false"}}}))},
      // Clients count a prompt by sending its whole request. llama.cpp has other names for the
      // prompt and for add_special_tokens.
      {Place::tokenize, by_name(joined({generation,
                                        {{"prompt echo content add_special top_logprobs"},
                                         honoured_in_chat,
                                         {"return_token_strs with_pieces", "false"},
                                         {"parse_special", "true"}}}))},
      {Place::detokenize, by_name({{"model tokens"}, {"skip_special_tokens", "false"}})},
      {Place::stream_options, by_name({{"include_usage continuous_usage_stats include_obfuscation"},
                                       {"include_internal_content", "false"}})},
      {Place::response_format, by_name({{"type", R"("text")"}})},
      // lm-eval gives each message a type.
      {Place::message,
       by_name(
           {{"role content name reasoning_content reasoning cache_control tool_calls tool_call_id"},
            {"type", R"("text" "message")"},
            {"tools annotations", "[]"},
            {"prefix partial", "false"}})},
      {Place::content_part, by_name({{"type text cache_control"}})}};
  return lookups.at(place);
}

bool is_one_of(const JsonField& field, std::string_view values) {
  const std::string text = field.text();
  const std::optional<double> number = parse_number(text);
  return std::ranges::any_of(split(values, ' '), [&](std::string_view value) {
    return text == value || (number && number == parse_number(value));
  });
}

}  // namespace

void check_fields(const JsonField& object, Place place) {
  const Lookup& known = fields_of(place);
  for (const std::string& name : object.keys()) {
    const JsonField field = object[name];
    if (!field.present()) {
      continue;
    }
    const auto found = known.find(name);
    if (found == known.end()) {
      field.reject("is not supported by this engine; leave it out");
    }
    if (const std::string_view neutral = found->second;
        !neutral.empty() && !is_one_of(field, neutral)) {
      field.reject(fmt::format("is not supported by this engine, except as {}",
                               replace_all(neutral, " ", " or ")));
    }
  }
}

bool is_neutral_sampling(std::string_view name, const JsonField& value) {
  // Only a request can set logit_bias.
  static const Lookup lookup = by_name(joined({unimplemented_sampling, {{"logit_bias", "[] {}"}}}));
  const auto found = lookup.find(name);
  return found == lookup.end() || !value.present() || is_one_of(value, found->second);
}

}  // namespace infersweep::server
