#pragma once

#include <string>
#include <vector>

#include "recipes/templates.hpp"

namespace infersweep::recipes {

/// A YAML file to be generated, with templates for its scalars.
struct Document {
  enum class Kind { removed, scalar, list, map };

  Kind kind = Kind::removed;
  std::string key;  ///< Within its map.
  Template scalar;
  std::string verbatim;  ///< A scalar with neither quotes nor expressions, as it was written.
  std::vector<Document> children;

  /// Maps merge key by key. Anything else replaces what was there, and null removes it.
  void merge(const Document& later);

  /// In block style.
  [[nodiscard]] plan::Text write(Context& context) const;
};

/// `file` is for messages. Throws RecipeError.
Document read_document(const YamlNode& node, const std::string& file);

}  // namespace infersweep::recipes
