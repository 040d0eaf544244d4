#pragma once

// The forms in which recipes, tunings and config entries change a launch. Here they are only
// checked and kept; the planner gives them meaning.

#include <string>
#include <vector>

#include "yaml/schema.hpp"

namespace infersweep::matrix {

inline constexpr std::size_t max_variants = 256;

/// A condition is an expression, or a map from variables to the values that they may have.
schema::ShapePointer condition_shape();

std::vector<schema::Field> setting_fields();

/// A layer has the setting fields, a condition and a process.
schema::ShapePointer layer_shape();

/// Variants are a list of layers, or a grid.
schema::ShapePointer variants_shape();

struct Variant {
  std::string name;
  std::string image;  ///< Empty means the entry's.
  YamlPointer layer;
};

/// The node must have passed the schema. An absent one gives no variants.
std::vector<Variant> read_variants(const YamlNode& node);

/// Checks an entry's 'variants'. Returns whether there are some, each with an image.
bool check_variants(const YamlNode& node, Problems& problems);

}  // namespace infersweep::matrix
