#pragma once

// RapidJSON finds the objects of a file, which another library then parses. simdjson cannot do this
// part, since it reads a large array only with all of it and its index in memory.

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep {

/// An object of more bytes is refused, unless the caller expects such.
inline constexpr std::size_t usual_object_bytes = std::size_t{64} << 20U;

struct ScannedObject {
  std::string_view text;   ///< This is as the file has it, and lasts until the visitor returns.
  std::size_t offset = 0;  ///< The text begins at this byte of the file.
  int line = 0;
  /// Each of Python's NaN, Infinity and -Infinity ends just before one of these bytes of the text.
  std::vector<std::size_t> constant_ends;
};

/// Calls `visit` with each object in a text that holds objects or arrays of them, one after
/// another. `next_piece` gives the text, and returns "" at its end. Memory is needed only for one
/// object and one piece. An Error, from here or from a callback, begins with "`name`:LINE: ".
void scan_json_objects(const std::function<std::string_view()>& next_piece, const std::string& name,
                       const std::function<void(const ScannedObject&)>& visit,
                       std::size_t max_object_bytes = usual_object_bytes);

}  // namespace infersweep
