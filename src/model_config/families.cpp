#include "model_config/families.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::model {

const Family& find_family(const JsonField& model_type) {
  std::vector<std::string> known;
  for (const std::span<const Family> families :
       {attention_families(), deepseek_families(), kimi_families()}) {
    for (const Family& family : families) {
      if (family.model_type == model_type.string()) {
        return family;
      }
      known.emplace_back(family.model_type);
    }
  }
  std::ranges::sort(known);
  model_type.reject(fmt::format("'{}' is not supported; this engine runs: {}",
                                printable(model_type.string()), join(known, ", ")));
}

}  // namespace infersweep::model
