#pragma once

// Finds the objects of a JSON file, which a library then parses. simdjson's own streams cannot,
// since they take neither one large array in bounded memory nor Python's NaN.

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace infersweep {

struct JsonExtent {
  std::size_t start = 0;
  std::size_t size = 0;
  int line = 0;
};

/// Returns where each object lies in the text of such a file as for_each_json_object() takes.
std::vector<JsonExtent> find_json_objects(std::string_view text, const std::string& name);

/// Calls `visit` with each object of a JSON file of any size: one object, arrays of them at any
/// depth, or JSON Lines. The text has no white space, and null for Python's NaN and Infinity; it is
/// not checked otherwise. An Error, from here or from `visit`, begins with "`name`:LINE: ".
void for_each_json_object(const std::filesystem::path& path, const std::string& name,
                          const std::function<void(std::string_view)>& visit);

}  // namespace infersweep
