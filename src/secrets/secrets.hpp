#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "json/json.hpp"
#include "secrets/secret_names.hpp"

namespace infersweep {

inline constexpr std::string_view hidden_secret = "<secret>";

/// Returns the value of "name: value" or "name=value" if its name or form is a secret's, or "".
std::string_view secret_in_header(std::string_view header);

std::string without_values(std::string_view text, const std::vector<std::string>& secrets);

/// Takes secrets out of text that is to be kept. It knows them by the name that they are given to,
/// by their form, and by their value once it has met them.
class SecretHider {
 public:
  /// Returns a hider that has learnt the secrets among this process's variables.
  static SecretHider of_environment();

  /// Remembers a secret, unless it is so short that it would turn up by chance.
  void learn(std::string_view value);

  std::string in_text(std::string_view text);

  /// Hides the secrets in our own messages, in which a plain word is never taken for one.
  std::string in_prose(std::string_view text);

  /// `json` must be valid. It comes back unchanged if it has nothing to hide.
  std::string in_json(std::string_view json);

 private:
  /// A known secret that is a plain word is hidden in a log, and stays within a value or prose.
  enum class Style { log, value, prose };

  [[nodiscard]] std::string without_known(std::string text, Style style) const;
  std::string hide(std::string_view original, Style style);
  void hide_header(Json& value);
  void hide_within(Json& value, bool is_secret);
  void hide_in_list(Json& list, bool is_secret);

  std::vector<std::string> known_;  ///< The longest come first.
};

}  // namespace infersweep
