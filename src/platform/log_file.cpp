#include "platform/log_file.hpp"

#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep {

std::string without_colours(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t end = text.substr(at).starts_with("\x1b[")
                                ? text.find_first_not_of("0123456789;:", at + 2)
                                : std::string_view::npos;
    if (end != std::string_view::npos && text[end] == 'm') {
      at = end;
    } else {
      plain += text[at];
    }
  }
  return plain;
}

std::string read_log_tail(const std::filesystem::path& path, std::size_t limit) {
  return repair_utf8(without_colours(read_tail(path, limit)));
}

}  // namespace infersweep
