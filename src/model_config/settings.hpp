#pragma once

#include <set>
#include <string>
#include <utility>

#include "json/json.hpp"

namespace infersweep::model {

/// The object of a config.json that describes the text model. It remembers which keys were asked
/// for, so that a setting that no code reads can be refused.
class Settings {
 public:
  explicit Settings(JsonField object) : object_(std::move(object)) {}

  JsonField operator[](std::string_view key) {
    read_.emplace(key);
    return object_[key];
  }

  [[nodiscard]] const JsonField& object() const { return object_; }
  [[nodiscard]] bool was_read(const std::string& key) const { return read_.contains(key); }

 private:
  JsonField object_;
  std::set<std::string> read_;
};

}  // namespace infersweep::model
