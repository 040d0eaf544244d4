#include "text/tokenizer_files.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include <nlohmann/json.hpp>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "text/bpe_tokenizer.hpp"
#include "text/pre_tokenizer.hpp"
#include "text/tiktoken.hpp"

namespace infersweep::text {
namespace {

using Tokens = std::vector<DeclaredToken>;

/// New tokens get their ids in this order, before any with a name of the model's own.
constexpr std::array standard_names = {"bos_token", "eos_token", "unk_token", "sep_token",
                                       "pad_token", "cls_token", "mask_token"};

constexpr std::array kimi_default_special_texts = {
    "<|im_end|>",    "<|im_user|>",         "<|im_assistant|>",  "<|im_system|>",
    "<|im_middle|>", "<|start_header_id|>", "<|end_header_id|>", "[EOT]"};

/// One of the small files. A missing one reads as empty.
struct SideFile {
  SideFile(ModelSource& source, const std::string& name)
      : SideFile(name, [&] {
          const auto path = source.find(name);
          return path ? read_json_text(*path) : "{}";
        }()) {}

  SideFile(const std::string& name, const std::string& text)
      : fields(JsonField::parse(text, name)), in_order(parse_in_order(text, name)) {}

  JsonField fields;
  Json in_order;  ///< The order of keys decides the ids of new tokens.
};

bool is_token(const JsonField& field) {
  return field.is_string() || (field.is_object() && field["content"].is_string());
}

std::string content_of(const JsonField& field) {
  return is_token(field) ? read_declared_token(field, true).token.content : "";
}

/// Returns the special tokens that `files` name. For a standard name, the last file wins.
Tokens read_special_tokens(const std::vector<const SideFile*>& files) {
  Tokens tokens;
  const auto take = [&](const JsonField& field) {
    if (is_token(field)) {
      tokens.push_back(read_declared_token(field, true));
      tokens.back().is_special = true;
    }
  };
  for (const char* name : standard_names) {
    take(files.back()->fields[name].or_else(files.front()->fields[name]));
  }
  for (const SideFile* file : files) {
    for (const auto& entry : file->in_order.items()) {
      if (entry.key().ends_with("_token") && std::ranges::count(standard_names, entry.key()) == 0) {
        take(file->fields[entry.key()]);
      }
    }
    if (const JsonField named = file->fields["extra_special_tokens"]; named.is_object()) {
      for (const auto& entry : file->in_order.at("extra_special_tokens").items()) {
        take(named[entry.key()]);
      }
    }
  }
  for (const SideFile* file : files) {
    for (const char* name : {"extra_special_tokens", "additional_special_tokens"}) {
      if (const JsonField list = file->fields[name]; list.is_array()) {
        std::ranges::for_each(list.items(), take);
      }
    }
  }
  return tokens;
}

/// What the files beside tokenizer.json declare.
struct Declarations {
  explicit Declarations(ModelSource& source) {
    const SideFile config(source, "tokenizer_config.json");
    const SideFile map(source, "special_tokens_map.json");
    end_texts = {content_of(config.fields["eos_token"]), content_of(map.fields["eos_token"])};
    splits_special_tokens = config.fields["split_special_tokens"].boolean_or(false);

    // The decoder took the place of the two older files, so those count only without it.
    const JsonField decoder = config.fields["added_tokens_decoder"];
    is_old_style = !decoder.present();
    special = is_old_style ? read_special_tokens({&config, &map}) : read_special_tokens({&config});
    for (const char* name : standard_names) {
      named_texts.insert(content_of(config.fields[name]));
    }
    for (const std::string& key : decoder.keys()) {
      const std::int64_t id = parse_integer(key).value_or(-1);
      if (id < 0 || id >= max_vocabulary) {
        decoder[key].reject("must have a token's id as its key");
      }
      numbered[static_cast<Token>(id)] = read_declared_token(decoder[key], false);
    }
    if (is_old_style) {
      read_old_list(SideFile(source, "added_tokens.json").fields);
    }
  }

  void read_old_list(const JsonField& ids) {
    const auto special_texts =
        to_set(special, [](const DeclaredToken& each) { return each.token.content; });
    for (const std::string& content : ids.keys()) {
      const bool is_special = special_texts.contains(content);
      numbered[ids[content].int32(0, max_vocabulary - 1)] = {{content}, is_special, !is_special};
    }
  }

  std::map<Token, DeclaredToken> numbered;
  Tokens special;
  std::set<std::string> named_texts;
  std::set<std::string> end_texts;
  bool is_old_style = false;
  bool splits_special_tokens = false;
};

/// The added tokens so far. As in `tokenizers`, a new one has the vocabulary's id for its text or
/// else the next free one, whatever id its file gives it.
class TokenList {
 public:
  explicit TokenList(const JsonField& file)
      : vocabulary_(file["model"]["vocab"]), tokens_(read_added_tokens(file)) {
    if (!vocabulary_.is_object()) {
      make_bpe_tokenizer(file);  // It names what is wrong or unsupported.
    }
    for (const std::string& spelling : vocabulary_.keys()) {
      size_ = std::max(size_, vocabulary_[spelling].int32(0, max_vocabulary - 1) + 1);
    }
    for (std::size_t index = 0; index < tokens_.size(); ++index) {
      places_[tokens_[index].token.content] = index;
      size_ = std::max(size_, tokens_[index].token.id + 1);
    }
  }

  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] Tokens& tokens() { return tokens_; }

  [[nodiscard]] std::optional<Token> find(const std::string& content) const {
    if (const auto place = places_.find(content); place != places_.end()) {
      return tokens_[place->second].token.id;
    }
    const JsonField id = vocabulary_[content];
    return id.present() ? std::optional(id.int32(0, max_vocabulary - 1)) : std::nullopt;
  }

  /// A token that is there already takes the new flags only with `overrides`.
  void add(DeclaredToken added, bool overrides) {
    if (added.token.content.empty()) {
      return;
    }
    added.token.id = find(added.token.content).value_or(size_);
    size_ = std::max(size_, added.token.id + 1);
    if (const auto [place, is_new] = places_.emplace(added.token.content, tokens_.size()); is_new) {
      tokens_.push_back(std::move(added));
    } else if (overrides) {
      added.is_special = added.is_special || tokens_[place->second].is_special;
      tokens_[place->second] = std::move(added);
    }
  }

 private:
  JsonField vocabulary_;
  Tokens tokens_;
  std::map<std::string, std::size_t> places_;
  int size_ = 0;
};

/// Returns the steps of a tokenizer.json, with another add_prefix_space in its ByteLevel step.
JsonField with_prefix_space(const JsonField& file, bool adds_space) {
  Json cut = from_text(file["pre_tokenizer"].text());
  Json& last =
      file["pre_tokenizer"]["pretokenizers"].size() > 0 ? cut["pretokenizers"].back() : cut;
  last["add_prefix_space"] = adds_space;
  const Json steps = {{"normalizer", from_text(file["normalizer"].text())}, {"pre_tokenizer", cut}};
  return JsonField::parse(to_text(steps), "tokenizer.json");
}

/// Returns what says how text is cut into words. That is tokenizer.json, except for the classes
/// that `transformers` gives steps of its own. The byte-level ones take add_prefix_space from the
/// config, and Llama's puts other spaces after the special tokens in a chat.
JsonField steps_of(ModelSource& source, const JsonField& file) {
  const JsonField config = SideFile(source, "tokenizer_config.json").fields;
  const std::string type = replace_all(config["tokenizer_class"].plain(), "Fast", "");
  if (is_among(type, {"GPT2Tokenizer", "Qwen2Tokenizer", "Qwen3_5Tokenizer"}) &&
      PreTokenizer(file["pre_tokenizer"]).is_byte_level()) {
    const bool adds_space = config["add_prefix_space"].boolean_or(false);
    // GPT-2's class has this one step. After others, it would put a space before each of their
    // pieces.
    return adds_space && type == "GPT2Tokenizer"
               ? JsonField::parse(R"({"pre_tokenizer": {"type": "ByteLevel"}})", "")
               : with_prefix_space(file, adds_space);
  }
  if (type != "LlamaTokenizer" || PreTokenizer(file["pre_tokenizer"]).is_byte_level() ||
      SideFile(source, "config.json").fields["model_type"].string_or("llama") != "llama") {
    return file;
  }
  const bool adds_space = config["add_prefix_space"].boolean_or(true);
  const char* scheme = config["legacy"].boolean_or(false) ? "always" : "first";
  const Json metaspace = {{"type", "Metaspace"},
                          {"replacement", "\u2581"},
                          {"prepend_scheme", adds_space ? scheme : "never"},
                          {"split", false}};
  return JsonField::parse(to_text({{"pre_tokenizer", metaspace}, {"decoder", metaspace}}), "");
}

std::string describe_other_class(ModelSource& source) {
  const JsonField config = SideFile(source, "tokenizer_config.json").fields;
  const JsonField map = config["auto_map"];
  const JsonField named =
      (map.is_object() ? map["AutoTokenizer"] : map).or_else(config["tokenizer_class"]);
  return fmt::format(
      "tiktoken.model is not supported, since tokenizer_config.json names {} and not "
      "tokenization_kimi.TikTokenTokenizer",
      named.present() ? printable(join(named.plain_items(), ", ")) : "no class");
}

ModelTokenizer load_kimi_tokenizer(ModelSource& source, const std::filesystem::path& path) {
  if (!has_kimi_tokenizer(source)) {
    throw UnsupportedTokenizer(describe_other_class(source));
  }
  const std::vector<std::string> ranks = read_tiktoken_ranks(path);
  const Declarations declared(source);
  // Only a token that is named is special, whatever its flag in added_tokens_decoder says.
  auto special_texts =
      to_set(declared.special, [](const auto& each) { return each.token.content; });
  const JsonField config = SideFile(source, "tokenizer_config.json").fields;
  if (!config["additional_special_tokens"].present() &&
      !config["extra_special_tokens"].is_array()) {
    special_texts.insert(kimi_default_special_texts.begin(), kimi_default_special_texts.end());
  }
  const int first = static_cast<int>(ranks.size());
  Tokens tokens;
  for (auto [id, added] : declared.numbered) {
    if (id < first || id >= first + reserved_tiktoken_ids) {
      fail("the added token '{}' has the id {}, but the ids that {} leaves for such are {} to {}",
           printable(added.token.content), id, path.string(), first,
           first + reserved_tiktoken_ids - 1);
    }
    added.token.id = id;
    added.is_special = special_texts.contains(added.token.content);
    added.is_matched = !declared.splits_special_tokens;
    tokens.push_back(std::move(added));
  }
  const auto texts = to_set(tokens, [](const auto& each) { return each.token.content; });
  for (const char* name : {"bos_token", "eos_token", "unk_token", "pad_token"}) {
    if (config[name].present() && !texts.contains(content_of(config[name]))) {
      config[name].reject("is not in added_tokens_decoder");
    }
  }
  return {.tokenizer = make_kimi_tokenizer(ranks, tokens),
          .listed_size = first + reserved_tiktoken_ids,
          .end_tokens = find_declared_end_tokens(source)};
}

}  // namespace

std::optional<std::filesystem::path> find_tokenizer_file(ModelSource& source) {
  const auto path = source.find("tokenizer.json");
  return !path && has_kimi_tokenizer(source) ? source.find("tiktoken.model") : path;
}

bool is_tiktoken_file(const std::filesystem::path& path) {
  return path.filename() == "tiktoken.model";
}

ModelTokenizer load_tokenizer_file(ModelSource& source, const std::filesystem::path& path) {
  return is_tiktoken_file(path) ? load_kimi_tokenizer(source, path)
                                : load_model_tokenizer(source, JsonField::load(path));
}

bool has_kimi_tokenizer(ModelSource& source) {
  const auto path = source.find("tokenizer_config.json");
  return path && names_kimi_tokenizer(JsonField::load(*path));
}

ModelTokenizer load_model_tokenizer(ModelSource& source, const JsonField& file) {
  const Declarations declared(source);
  TokenList list(file);
  ModelTokenizer loaded{.listed_size = list.size()};
  for (auto [id, added] : declared.numbered) {
    added.is_special = added.is_special || declared.named_texts.contains(added.token.content);
    list.add(std::move(added), !declared.is_old_style);
  }
  for (const DeclaredToken& added : declared.special) {
    list.add(added, false);
  }
  for (DeclaredToken& added : list.tokens()) {
    added.is_matched = !(added.is_special && declared.splits_special_tokens);
  }
  for (const std::string& text : declared.end_texts) {
    if (const auto id = text.empty() ? std::nullopt : list.find(text)) {
      loaded.end_tokens.push_back(*id);
    }
  }
  loaded.tokenizer = make_bpe_tokenizer(file, list.tokens(), steps_of(source, file));
  return loaded;
}

jinja::Variables read_named_tokens(ModelSource& source) {
  jinja::Variables tokens;
  const auto take_from = [&](const JsonField& object, std::string_view ending) {
    for (const std::string& name :
         object.is_object() ? object.keys() : std::vector<std::string>()) {
      if (name.ends_with(ending) && is_token(object[name])) {
        tokens.emplace_back(name, jinja::Value::string(content_of(object[name])));
      }
    }
  };
  const SideFile config(source, "tokenizer_config.json");
  take_from(config.fields, "_token");
  take_from(config.fields["extra_special_tokens"], "");
  if (!config.fields["added_tokens_decoder"].present()) {
    take_from(SideFile(source, "special_tokens_map.json").fields, "_token");
  }
  return tokens;
}

std::string describe_missing_tokenizer(ModelSource& source) {
  if (source.find("tiktoken.model")) {
    return "has no tokenizer.json, and its " + describe_other_class(source);
  }
  for (const char* file : {"tekken.json", "tokenizer.model"}) {
    if (source.find(file)) {
      return fmt::format("has no tokenizer.json, and its {} is not supported", file);
    }
  }
  return "has no tokenizer.json";
}

std::vector<Token> find_declared_end_tokens(ModelSource& source) {
  const Declarations declared(source);
  std::vector<Token> ends;
  for (const auto& [id, added] : declared.numbered) {
    if (!added.token.content.empty() && declared.end_texts.contains(added.token.content)) {
      ends.push_back(id);
    }
  }
  return ends;
}

}  // namespace infersweep::text
