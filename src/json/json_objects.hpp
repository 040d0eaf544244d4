#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace infersweep {

/// Calls `visit` with each object of a JSON file of any size: one object, arrays of them at any
/// depth, or JSON Lines. The text has no white space, and null for Python's NaN and Infinity; it is
/// not checked otherwise. An Error, from here or from `visit`, begins with "`name`:LINE: ".
void for_each_json_object(const std::filesystem::path& path, const std::string& name,
                          const std::function<void(std::string_view)>& visit);

}  // namespace infersweep
