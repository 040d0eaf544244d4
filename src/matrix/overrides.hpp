#pragma once

// The forms in which recipes, tunings and config entries change a launch. Here they are only
// checked and kept; the planner gives them meaning.

#include <string>
#include <vector>

#include "yaml/schema.hpp"

namespace infersweep::matrix {

inline constexpr std::size_t max_variants = 256;

/// An expression, or a map from variables to the values that they may have.
schema::ShapePointer condition_shape();

/// What a layer may set.
std::vector<schema::Field> setting_fields();

/// Those, with a condition and a process.
schema::ShapePointer layer_shape();

/// A list of them, or a grid.
schema::ShapePointer variants_shape();

struct Variant {
  std::string name;
  std::string image;  ///< Empty means the entry's.
  YamlPointer layer;
};

/// The node must have passed the schema. Nothing for an absent one.
std::vector<Variant> read_variants(const YamlNode& node);

/// Of an entry's 'variants'.
/// Returns whether there are some, each with an image.
bool check_variants(const YamlNode& node, Problems& problems);

}  // namespace infersweep::matrix
