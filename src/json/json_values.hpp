#pragma once

// Unlike json.hpp, this brings in the whole JSON library.

#include <optional>
#include <string_view>

#include <nlohmann/json.hpp>

#include "json/json.hpp"

namespace infersweep {

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

/// Checks a document's depth without building it. A malformed one is left for the real parse.
template <class Tree>
bool nests_deeper_than(int levels, std::string_view bytes, typename Tree::input_format_t format) {
  struct Gauge : nlohmann::detail::json_sax_acceptor<Tree> {
    int levels_left = 0;

    // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the parser calls them by name.
    bool start_array(std::size_t /*size*/) { return --levels_left >= 0; }
    bool end_array() { return ++levels_left >= 0; }
    bool start_object(std::size_t size) { return start_array(size); }
    bool end_object() { return end_array(); }
    // NOLINTEND(bugprone-derived-method-shadowing-base-method)
  } gauge;
  gauge.levels_left = levels;
  Tree::sax_parse(bytes, &gauge, format);
  return gauge.levels_left < 0;
}

}  // namespace infersweep
