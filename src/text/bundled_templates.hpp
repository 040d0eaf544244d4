#pragma once

#include <span>
#include <string_view>

namespace infersweep::text {

/// A name that `--chat-format` takes. Its template reads that name from the variable `chat_format`.
struct BundledFormat {
  std::string_view name;
  std::string_view file;  ///< It is in chat_formats/, and has the extension "jinja".
  bool takes_tools = false;
  std::string_view family;  ///< Models of this `model_type` have an encoder and no template.

  [[nodiscard]] std::string_view source() const;
};

std::span<const BundledFormat> bundled_formats();

}  // namespace infersweep::text
