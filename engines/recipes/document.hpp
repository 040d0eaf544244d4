#pragma once

#include <string>
#include <vector>

#include "recipes/templates.hpp"

namespace infersweep::recipes {

/// A YAML file to be generated, with templates for its scalars.
struct Document {
  enum class Kind { removed, scalar, list, map };

  Kind kind = Kind::removed;
  std::string key;  ///< It is the key within the parent map.
  Template scalar;
  std::string verbatim;  ///< It keeps the spelling of a scalar with no quotes or expressions.
  std::vector<Document> children;

  /// Maps merge key by key. Anything else replaces what was there, and null removes it.
  void merge(const Document& later);

  /// Writes the document in block style.
  [[nodiscard]] plan::Text write(Context& context) const;
};

/// Throws RecipeError, with `file` in its message.
Document read_document(const YamlNode& node, const std::string& file);

}  // namespace infersweep::recipes
