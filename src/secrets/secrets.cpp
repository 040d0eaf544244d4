#include "secrets/secrets.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "platform/machine.hpp"

namespace infersweep {
namespace {

/// A shorter value turns up by chance, so it is hidden only where it is named.
constexpr std::size_t shortest_searched_value = 8;
constexpr std::size_t shortest_issued_token = 20;
/// A log may name a new value on every line, and each known one costs a search of all the text.
constexpr std::size_t most_known_values = 512;

bool is_word_letter(unsigned char letter) {
  static constexpr auto table = [] {
    std::array<bool, 256> letters{};
    for (const unsigned char code :
         std::string_view("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-")) {
      letters.at(code) = true;
    }
    return letters;
  }();
  return table[letter];
}

/// The word at or after `from`. Empty at the end of the text.
std::string_view next_word(std::string_view text, std::size_t from) {
  while (from < text.size() && !is_word_letter(text[from])) {
    ++from;
  }
  std::size_t end = from;
  while (end < text.size() && is_word_letter(text[end])) {
    ++end;
  }
  return text.substr(from, end - from);
}

bool is_plain_word(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

/// Such a value turns something on or off, whatever it is called.
bool is_switch(std::string_view value) {
  return is_among(to_lower(value), {"0", "1", "none", "null", "true", "false"});
}

/// A proxy's address may have a login and no scheme.
bool is_proxy_name(std::string_view word) {
  return contains(word, "proxy") || contains(word, "PROXY");
}

bool is_login_flag(std::string_view word) {
  return is_among(word, {"-u", "--user", "--proxy-user"});
}

/// `has_scheme` for a header's value, whose first word is only "Basic" or the like.
std::string_view value_at_start(std::string_view text, bool has_scheme = false) {
  const std::size_t start = std::min(text.find_first_not_of(" \t[\\\"'"), text.size());
  const std::string_view opening = text.substr(0, start);
  text.remove_prefix(start);
  const char* ends = "\"'\\\n\r\t ";
  if (contains(opening, "[")) {
    ends = "]\n";
  } else if (has_scheme || opening.ends_with('"') || opening.ends_with('\'')) {
    ends = "\"'\\\n\r";
  }
  std::string_view value = text.substr(0, text.find_first_of(ends));
  value = value.substr(0, value.find_last_not_of(",;)]}\\\"' ") + 1);
  const bool is_blank = value.starts_with("--") || value.starts_with('$') ||
                        value.starts_with(',') || is_switch(value);
  return is_blank ? text.substr(0, 0) : value;
}

/// The user and password at the start of what follows "://". A bare user is no secret.
std::string_view login_at_start(std::string_view text) {
  const std::string_view url = text.substr(0, text.find_first_of(" \"'\n"));
  std::string_view authority = url.substr(0, url.find('/'));
  // What follows a colon is a port, unless it is a password with a slash in it.
  if (const std::size_t colon = authority.find(':');
      colon != std::string_view::npos && !contains(authority, "@") && !url.starts_with('[') &&
      !parse_integer(authority.substr(colon + 1))) {
    authority = url;
  }
  const std::size_t sign = authority.rfind('@');
  // In docker://name:tag@sha256:... the sign starts a digest.
  if (sign == std::string_view::npos || contains(authority, "@sha256:")) {
    return "";
  }
  const std::string_view login = authority.substr(0, sign);
  return contains(login, ":") || login.size() >= shortest_issued_token ? login : "";
}

/// The lines of a PEM block, where `rest` follows its "-----BEGIN".
std::string_view private_key_in(std::string_view rest) {
  constexpr std::string_view title_end = " PRIVATE KEY-----";
  constexpr std::size_t longest_title = 40;
  const std::size_t title = rest.substr(0, longest_title).find(title_end);
  if (title == std::string_view::npos) {
    return "";
  }
  rest.remove_prefix(title + title_end.size());
  return trim(rest.substr(0, rest.find("-----END")));
}

/// `value` follows curl's --user, or Docker's, whose "1000:1000" is no secret.
bool is_login(std::string_view value) {
  const std::size_t colon = value.find(':');
  return colon != std::string_view::npos && !contains(value, "://") &&
         !parse_integer(value.substr(0, colon)) &&
         value.substr(0, colon) != value.substr(colon + 1);
}

/// Finds the value of a URL's secret parameter that begins in `word`. The URL may be escaped for
/// HTML or JSON, or be percent-encoded within another.
std::string_view parameter_at(std::string_view before, std::string_view word,
                              std::string_view rest) {
  const auto starts_parameter = [&](std::string_view mark, std::string_view code) {
    const bool does = before.ends_with(mark) && word.starts_with(code);
    word.remove_prefix(does ? code.size() : 0);
    return does;
  };
  if (!starts_parameter("?", "") && !starts_parameter("&", "") && !starts_parameter(";", "") &&
      !starts_parameter("\\", "u0026") && !starts_parameter("%", "3F") &&
      !starts_parameter("%", "26")) {
    return "";
  }
  const std::size_t sign = rest.starts_with("%3D") ? 3 : rest.starts_with('=') ? 1 : 0;
  if (sign == 0 || !is_secret_parameter(word)) {
    return "";
  }
  return rest.substr(sign, rest.find_first_of("&#< \t\r\n\"'\\") - sign);
}

/// Returns the forms in which a program is likely to log a value: in JSON, in a URL, and quoted by
/// a shell or by Python.
std::vector<std::string> escaped_forms_of(std::string_view value) {
  const std::string quoted = to_text(Json(std::string(value)));
  std::string encoded;
  for (const unsigned char letter : value) {
    const bool is_kept = is_word_letter(letter) || letter == '.' || letter == '~';
    encoded += is_kept ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return {quoted.substr(1, quoted.size() - 2), encoded,
          replace_all(encoded, "%2F", "/"),    replace_all(encoded, "%20", "+"),
          replace_all(value, "'", R"('\'')"),  replace_all(value, "'", R"('"'"')"),
          replace_all(value, "'", R"(\')")};
}

/// Returns the secret in a command that takes one with no name that marks it, if `word` is a part
/// of such a command: `docker login -p X`, `wandb login X` or `aws configure set NAME X`.
std::string_view secret_in_command(std::string_view word, std::string_view rest) {
  if (!is_among(word, {"login", "wandb", "configure"})) {
    return "";
  }
  const std::string_view line = rest.substr(0, rest.find('\n'));
  if (const std::size_t flag = line.find(" -p ");
      word == "login" && flag != std::string_view::npos) {
    return value_at_start(line.substr(flag + std::string_view(" -p").size()));
  }
  const std::string_view second = next_word(line, 0);
  const std::string_view later = line.substr(second.data() + second.size() - line.data());
  if (word == "wandb" && line.starts_with(" login ")) {
    const std::string_view option = next_word(later, 0);
    return value_at_start(option == "--relogin" ? later.substr(later.find(option) + option.size())
                                                : later);
  }
  if (const std::string_view name = next_word(later, 0);
      word == "configure" && second == "set" && is_secret_name(name)) {
    return value_at_start(later.substr(name.data() + name.size() - later.data()));
  }
  return "";
}

/// The secret that `word` is or introduces, as a part of `word` or `rest`. Empty if there is none.
/// `before` is the text in front of the word.
std::string_view secret_at(std::string_view before, std::string_view word, std::string_view rest) {
  if (is_issued_token(word)) {
    // A JSON Web Token goes on after its first dot.
    const std::size_t more = word.starts_with("eyJ") ? rest.find_first_of(" \t\r\n\"'\\,;&") : 0;
    return {word.data(), word.size() + std::min(more, rest.size())};
  }
  if (rest.starts_with("://")) {
    return login_at_start(rest.substr(3));
  }
  if (word == "-----BEGIN") {
    return private_key_in(rest);
  }
  if (const std::string_view value = parameter_at(before, word, rest); !value.empty()) {
    return value;
  }
  if (rest.starts_with('=') && is_proxy_name(word) &&
      !contains(value_at_start(rest.substr(1)), "://")) {
    return login_at_start(value_at_start(rest.substr(1)));
  }
  const bool is_spaced = rest.starts_with(' ') || rest.starts_with('\t');
  if (is_spaced && (word == "Bearer" || (is_login_flag(word) && is_login(value_at_start(rest))))) {
    return value_at_start(rest);
  }
  if (!is_secret_name(word)) {
    return secret_in_command(word, rest);
  }
  // "-----Inter-token Latency-----" is a heading in a load client's summary.
  if (word.starts_with("--") && !word.starts_with("---") && is_spaced) {
    return value_at_start(rest);
  }
  const std::string name = to_lower(word);
  const std::size_t sign = std::min(rest.find_first_not_of(" \\\"'"), rest.size());
  // "no token: refused" is a sentence.
  const bool is_prose = sign == 0 && is_among(name, {"token", "credential", "credentials", "pass"});
  rest.remove_prefix(sign);
  if (!rest.starts_with('=') && (!rest.starts_with(':') || is_prose)) {
    return "";
  }
  const bool is_whole_line = name.ends_with("authorization") || name.ends_with("cookie");
  const std::string_view value = value_at_start(rest.substr(1), is_whole_line);
  const bool is_token_id =
      name.ends_with("token") && value.size() < shortest_searched_value && parse_integer(value);
  return is_token_id ? "" : value;
}

/// Returns the word of a list that secret_in_command() finds, or nothing.
std::string secret_in_argv(const Json& list) {
  auto words = to_vector(
      list, [](const Json& item) { return item.is_string() ? item.get<std::string>() : ""; });
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string_view program = std::string_view(*word).substr(word->rfind('/') + 1);
    if (!is_among(program, {"login", "wandb", "configure"})) {
      continue;
    }
    const std::string rest = " " + join({word + 1, words.end()}, " ");
    if (const std::string_view start = secret_in_command(program, rest); !start.empty()) {
      // The whole word is the secret, even if it has a space in it.
      std::size_t end = 0;
      return *std::find_if(word + 1, words.end(), [&](const std::string& later) {
        end += 1 + later.size();
        return rest.data() + end > start.data();
      });
    }
  }
  return "";
}

bool may_hold_secret(std::string_view text) {
  for (std::string_view word = next_word(text, 0); !word.empty(); word = next_word(text, 0)) {
    text.remove_prefix(word.data() + word.size() - text.data());
    if (is_secret_name(word) || is_issued_token(word) || is_login_flag(word) ||
        is_proxy_name(word) ||
        is_among(word, {"Bearer", "header", "--header", "-H", "-----BEGIN", "login"}) ||
        text.starts_with("://") || text.starts_with("%3D")) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::string_view secret_in_header(std::string_view header) {
  const std::size_t sign = header.find_first_of(":=");
  if (sign == std::string_view::npos) {
    return "";
  }
  const std::string name = in_snake_case(trim(header.substr(0, sign)));
  const std::string_view value = trim(header.substr(sign + 1));
  // Gateways name their credentials more freely than programs name their variables.
  const bool has_secret_name =
      is_secret_name(name) || std::ranges::any_of(split(name, '_'), [](std::string_view word) {
        return is_among(word, {"key", "token", "auth", "authentication", "cookie", "secret",
                               "signature", "jwt"});
      });
  const bool is_web_token = value.starts_with("eyJ");
  return has_secret_name || is_web_token || value.starts_with("Basic ") ||
                 SecretHider().in_text(value) != value
             ? value
             : "";
}

std::string without_values(std::string_view text, const std::vector<std::string>& secrets) {
  std::string hidden(text);
  for (const std::string& secret : secrets) {
    hidden = without_secret(hidden, secret);
  }
  return hidden;
}

void SecretHider::learn(std::string_view value) {
  if (value.size() >= shortest_searched_value && value != hidden_secret &&
      known_.size() < most_known_values && std::ranges::find(known_, value) == known_.end()) {
    known_.emplace_back(value);
    for (std::string& form : escaped_forms_of(value)) {
      if (std::ranges::find(known_, form) == known_.end()) {
        known_.push_back(std::move(form));
      }
    }
    // One secret may be a part of another, whose rest must not be left standing.
    std::ranges::stable_sort(known_, std::greater(), &std::string::size);
  }
}

SecretHider SecretHider::of_environment() {
  static const SecretHider prototype = [] {
    SecretHider hider;
    for (const auto& [name, value] : environment_variables()) {
      if (is_secret_name(name)) {
        hider.learn(value);
      }
    }
    return hider;
  }();
  return prototype;
}

std::string SecretHider::in_text(std::string_view text) {
  return hide(text, Style::log);
}

std::string SecretHider::in_prose(std::string_view text) {
  return hide(text, Style::prose);
}

std::string SecretHider::without_known(std::string text, Style style) const {
  for (const std::string& value : known_) {
    if (style == Style::log || !is_plain_word(value)) {
      text = replace_all(text, value, hidden_secret);
    }
  }
  return text;
}

std::string SecretHider::hide(std::string_view original, Style style) {
  // Known values go first. A name shows where a value starts, but a space or a quote in it would
  // pass for its end.
  const std::string remaining = without_known(std::string(original), style);
  const std::size_t known_before = known_.size();
  std::string_view text = remaining;
  std::string kept;
  for (std::string_view word = next_word(text, 0); !word.empty(); word = next_word(text, 0)) {
    const std::size_t end = word.data() + word.size() - text.data();
    const std::string_view secret =
        secret_at(text.substr(0, end - word.size()), word, text.substr(end));
    // In "--api-key must be one line", the flag has no value.
    if (secret.empty() || (style == Style::prose && is_plain_word(secret))) {
      kept += text.substr(0, end);
      text.remove_prefix(end);
    } else {
      learn(secret);
      kept.append(text.substr(0, secret.data() - text.data())).append(hidden_secret);
      text.remove_prefix(secret.data() + secret.size() - text.data());
    }
  }
  kept += text;
  return known_.size() > known_before ? without_known(kept, style) : kept;
}

/// `value` is a header as the user wrote it, or a list of them.
void SecretHider::hide_header(Json& value) {
  if (value.is_array()) {
    for (Json& item : value) {
      hide_header(item);
    }
  } else if (value.is_string()) {
    auto& text = value.get_ref<std::string&>();
    if (const std::string_view secret = secret_in_header(text); !secret.empty()) {
      learn(secret);
      text.replace(secret.data() - text.data(), secret.size(), hidden_secret);
    }
  }
}

void SecretHider::hide_within(Json& value, bool is_secret) {
  if (value.is_string()) {
    auto& text = value.get_ref<std::string&>();
    if (is_secret && !text.empty() && !is_switch(text)) {
      learn(text);
      text = hidden_secret;
    } else {
      text = hide(text, Style::value);  // A password may well be a word in a path or a command.
    }
  } else if (value.is_object()) {
    for (const auto& [name, member] : value.items()) {
      if (name == "header") {
        hide_header(member);
      }
      if (is_proxy_name(name) && member.is_string()) {
        learn(login_at_start(member.get_ref<const std::string&>()));
      }
      hide_within(member, is_secret_name(name));
    }
  } else if (value.is_array()) {
    hide_in_list(value, is_secret);
  }
}

/// The list may be an argv, in which a flag makes the words after it secret.
void SecretHider::hide_in_list(Json& list, bool is_secret) {
  bool follows_secret_flag = false;
  bool follows_header_flag = false;
  bool follows_login_flag = false;
  const std::string unnamed = secret_in_argv(list);
  for (Json& item : list) {
    const std::string word = item.is_string() ? item.get<std::string>() : "";
    const bool is_flag = word.starts_with('-');
    if (follows_header_flag && !is_flag) {
      hide_header(item);
    }
    const bool is_login_value =
        (std::exchange(follows_login_flag, is_login_flag(word)) && is_login(word)) ||
        (!unnamed.empty() && word == unnamed);
    hide_within(item, is_secret || is_login_value || (follows_secret_flag && !is_flag));
    if (is_flag) {
      follows_secret_flag = !contains(word, "=") && is_secret_name(word);
      follows_header_flag = is_among(word, {"--header", "-H"});
    }
  }
}

std::string SecretHider::in_json(std::string_view json) {
  const auto is_there = [&](const std::string& value) { return contains(json, value); };
  if (!may_hold_secret(json) && std::ranges::none_of(known_, is_there)) {
    return std::string(json);
  }
  const Json original = parse_in_order(json, "a stored record");
  Json hidden = original;
  const std::size_t known_before = known_.size();
  hide_within(hidden, false);
  if (known_.size() > known_before) {
    hide_within(hidden, false);  // For where a value stands before the place that names it.
  }
  return hidden == original ? std::string(json) : to_text(hidden);
}

}  // namespace infersweep
