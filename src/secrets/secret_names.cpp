#include "secrets/secret_names.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "core/strings.hpp"

namespace infersweep {
namespace {

using Choices = std::initializer_list<std::string_view>;

constexpr std::uint32_t code_of(std::string_view three_letters) {
  return (three_letters[0] << 16) | (three_letters[1] << 8) | three_letters[2];
}

/// Every word of every stored row is examined, and few have a part of a secret's name.
/// A letter is lowered by setting one bit, which turns an underscore into 0x7F.
bool has_stem_of_secret(std::string_view name) {
  constexpr std::array stems = {code_of("tok"), code_of("key"), code_of("sec"), code_of("pas"),
                                code_of("pwd"), code_of("pat"), code_of("aut"), code_of("cre"),
                                code_of("coo"), code_of("sas"), code_of("dsn"), code_of("jwt"),
                                code_of("web"), code_of("tri"), code_of("otl"), code_of("\x7Fpw")};
  std::uint32_t window = 0;
  int matches = 0;  // A count has no branch, so the compiler compares all the stems at once.
  for (const unsigned char letter : name) {
    window = ((window << 8U) | letter | ' ') & 0xFFFFFFU;
    for (const std::uint32_t stem : stems) {
      matches += stem == window ? 1 : 0;
    }
  }
  return matches > 0;
}

/// The words of a name, without digits, and without those at its end that only tell two secrets of
/// one kind apart.
class Name {
 public:
  explicit Name(std::string_view snake_case) {
    for (std::string_view word : split(snake_case, '_')) {
      word = word.substr(0, word.find_last_not_of("0123456789") + 1);
      if (!word.empty()) {
        words_.push_back(word);
      }
    }
    while (words_.size() > 1 &&
           ends_in({"read", "write", "ro", "rw", "readonly", "prod", "production", "staging", "dev",
                    "test", "old", "new", "backup", "value", "b", "base"})) {
      words_.pop_back();
    }
  }

  [[nodiscard]] bool is_one_word() const { return words_.size() == 1; }

  [[nodiscard]] bool ends_in(Choices wanted) const {
    return !words_.empty() && is_among(words_.back(), wanted);
  }

  [[nodiscard]] bool has(Choices wanted) const {
    return std::ranges::any_of(words_, [&](auto word) { return is_among(word, wanted); });
  }

  [[nodiscard]] bool has_pair(Choices first, Choices second) const {
    return std::ranges::adjacent_find(words_, [&](auto one, auto next) {
             return is_among(one, first) && is_among(next, second);
           }) != words_.end();
  }

  /// For words that are written together, as in PGPASSWORD.
  [[nodiscard]] bool has_ending(Choices endings) const {
    return std::ranges::any_of(words_, [&](std::string_view word) {
      return std::ranges::any_of(endings, [&](auto ending) { return word.ends_with(ending); });
    });
  }

 private:
  std::vector<std::string_view> words_;
};

bool names_token(const Name& name) {
  return name.has_pair({"api", "access", "auth", "bearer", "session", "refresh", "security", "hf",
                        "hub", "github", "gh", "gitlab"},
                       {"token", "tokens"}) ||
         (name.ends_in({"token"}) &&
          !name.has({"bos", "eos", "pad", "unk", "stop", "start", "end", "first", "last", "next",
                     "per", "max", "num", "mask", "special"}));
}

bool names_key(const Name& name, bool is_variable) {
  return name.has_pair({"api", "access", "secret", "private", "auth", "account", "master",
                        "license", "signing", "encryption", "subscription"},
                       {"key", "keys"}) ||
         (name.ends_in({"key"}) && !name.is_one_word() &&
          (name.has({"api", "access", "private", "auth"}) ||
           (is_variable && !name.has({"cache", "public", "config", "sort", "primary"}))));
}

/// These words are a secret's name only at the end, and engines also have passes of other kinds.
bool ends_in_short_name(const Name& name, bool is_flag) {
  return name.ends_in(
             {"pass", "pwd", "pw", "pat", "auth", "creds", "sas", "dsn", "jwt", "cookie"}) &&
         (!name.is_one_word() || is_flag || name.ends_in({"cookie", "jwt"})) &&
         !name.has({"enable", "disable", "use", "no", "forward", "backward", "first", "second",
                    "single", "multi", "one", "two", "per", "fusion", "compile", "graph",
                    "warmup"});
}

}  // namespace

std::string in_snake_case(std::string_view name) {
  std::string snake;
  char previous = 0;
  for (const char letter : name) {
    if (previous >= 'a' && previous <= 'z' && letter >= 'A' && letter <= 'Z') {
      snake += '_';
    }
    snake += letter == '-' ? '_' : letter;
    previous = letter;
  }
  return to_lower(snake);
}

bool is_secret_name(std::string_view name) {
  if (!has_stem_of_secret(name)) {
    return false;
  }
  const std::string snake = in_snake_case(name);
  const Name words(snake);
  if (words.has({"webhook"}) && words.ends_in({"webhook", "url"})) {
    return true;
  }
  // These hold a whole set of credentials.
  if ((words.has_pair({"docker"}, {"auth"}) && words.ends_in({"config"})) ||
      (words.has({"otlp"}) && words.ends_in({"headers"}))) {
    return true;
  }
  // These say where a secret is kept, or how it is used.
  if (words.ends_in({"file", "path", "dir", "url", "name", "variable", "timeout", "stdin"})) {
    return false;
  }
  const bool is_variable = std::ranges::none_of(name, [](char c) { return c >= 'a' && c <= 'z'; });
  return names_token(words) || names_key(words, is_variable) ||
         ends_in_short_name(words, name.starts_with("--")) ||
         words.has_pair({"connection"}, {"string"}) ||
         words.has_ending({"apikey",     "apikeys", "authtoken",   "accesstoken", "apitoken",
                           "hftoken",    "ghtoken", "githubtoken", "secretkey",   "accesskey",
                           "privatekey", "secret",  "password",    "passwords",   "passwd",
                           "passphrase", "sshpass", "credential",  "credentials", "authorization"});
}

bool is_secret_parameter(std::string_view name) {
  const std::string snake = in_snake_case(name);
  return is_secret_name(name) ||
         Name(snake).ends_in({"sig", "signature", "hmac", "key", "code", "auth", "pass", "pwd"}) ||
         is_among(to_lower(name), {"awsaccesskeyid", "googleaccessid", "hdnts", "hdnea"});
}

bool is_issued_token(std::string_view word) {
  // Unlike a name, each has a long unbroken part.
  constexpr std::size_t unbroken_length = 16;
  constexpr std::array starts = {"hf_",  "ghp_",        "gho_",      "ghs_",     "ghu_", "ghr_",
                                 "sk-",  "github_pat_", "glpat-",    "nvapi-",   "xai-", "gsk_",
                                 "AIza", "xoxb-",       "xoxp-",     "pypi-",    "npm_", "AKIA",
                                 "ASIA", "eyJ",         "dckr_pat_", "wandb_v1_"};
  if (word.size() < unbroken_length ||
      std::ranges::none_of(starts, [&](const char* start) { return word.starts_with(start); })) {
    return false;
  }
  const std::string parts = replace_all(word, "-", "_");
  return std::ranges::any_of(split(parts, '_'),
                             [](std::string_view part) { return part.size() >= unbroken_length; });
}

}  // namespace infersweep
