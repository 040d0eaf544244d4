#pragma once

#include <string>
#include <vector>

#include "core/error.hpp"
#include "recipes/value.hpp"

namespace infersweep::recipes {

inline constexpr std::size_t max_list_items = 4096;

/// The kinds are right, and these values have no result.
class BadValue : public Error {
 public:
  using Error::Error;
};

Value call_function(const std::string& name, const std::vector<Value>& arguments);

/// The function must exist.
Value::Kind result_kind_of(const std::string& name);

}  // namespace infersweep::recipes
