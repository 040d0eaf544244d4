#include "job/load_headers.hpp"

#include <algorithm>
#include <cctype>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "secrets/secrets.hpp"

namespace infersweep {
namespace {

/// RFC 9110 calls these token characters.
bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
         contains("!#$%&'*+-.^_`|~", {&letter, 1});
}

/// These say how a request or its reply is framed and encoded, which only the client can know.
bool belongs_to_transport(std::string_view name) {
  return is_among(to_lower(name),
                  {"content-length", "transfer-encoding", "content-encoding", "accept-encoding",
                   "connection", "keep-alive", "upgrade", "expect", "te", "trailer"});
}

}  // namespace

std::vector<std::string> read_headers(const std::vector<std::string>& written) {
  std::vector<std::string> headers;
  for (const std::string_view text : written) {
    const std::size_t sign = text.find_first_of(":=");
    const std::string_view name = trim(text.substr(0, sign));
    if (sign == std::string_view::npos || name.empty() ||
        !std::ranges::all_of(name, is_name_letter)) {
      fail("must be NAME=VALUE or 'NAME: VALUE', with a name of letters, digits and dashes");
    }
    const std::string_view value = trim(text.substr(sign + 1));
    if (belongs_to_transport(name)) {
      fail("cannot set {}, since the client frames its own requests", name);
    }
    if (value.empty()) {
      fail("gives {} no value", name);
    }
    if (printable(value, value.size()) != value) {
      fail("gives {} a value that is not one line of text", name);
    }
    if (contains(value, hidden_secret)) {
      fail("{} held a secret, which was not stored; run the config again", name);
    }
    const std::string start = to_lower(name) + ":";
    std::erase_if(headers,
                  [&](const std::string& header) { return to_lower(header).starts_with(start); });
    headers.push_back(fmt::format("{}: {}", name, value));
  }
  return headers;
}

}  // namespace infersweep
