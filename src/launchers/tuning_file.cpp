#include "launchers/tuning_file.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "crypto/sha256.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::launchers {
namespace {

constexpr std::string_view seal_start =
    "# An import replaces this file only while the lines above have this SHA-256: ";

/// How an editor or git saves text makes no edit.
bool is_edited(const fs::path& file) {
  if (!fs::exists(file)) {
    return false;
  }
  const std::string text =
      replace_all(decode_text_file(read_head(file, max_yaml_bytes)), "\r\n", "\n");
  const std::size_t seal = text.rfind(seal_start);
  return seal == std::string::npos ||
         trim(std::string_view(text).substr(seal + seal_start.size())) !=
             sha256_of_text(std::string_view(text).substr(0, seal));
}

/// A point stays the same one when its image is updated.
std::set<std::map<std::string, std::string>> points_seen_in(std::string text) {
  Problems problems;
  const YamlPointer root = read_yaml_text(std::move(text), problems);
  problems.throw_if_any();
  std::set<std::map<std::string, std::string>> points;
  for (const YamlPointer& curve : (*root)["seen"]["points"].items) {
    std::map<std::string, std::string> point;
    for (const YamlNode* values : {&(*root)["seen"]["with"], curve.get()}) {
      for (const YamlMember& member : values->members) {
        point[member.key] = member.value->text;
      }
    }
    point.erase("image");
    for (const std::string& concurrency : (*curve)["conc"].texts()) {
      point["conc"] = concurrency;
      points.insert(point);
    }
  }
  return points;
}

}  // namespace

std::string save_tuning(const fs::path& file, const std::string& text) {
  std::string reason;
  if (is_edited(file)) {
    reason = "was edited by hand";
  } else if (fs::exists(file) &&
             !std::ranges::includes(points_seen_in(text),
                                    points_seen_in(read_head(file, max_yaml_bytes)))) {
    reason = "has seen points that these configs lack";
  }
  std::string target = file;
  while (target == file ? !reason.empty() : is_edited(target)) {
    target += ".new";
  }
  write_file(target, fmt::format("{}{}{}\n", text, seal_start, sha256_of_text(text)));
  return reason.empty()
             ? ""
             : fmt::format("{} {}; this import's version is {}", file.string(), reason, target);
}

}  // namespace infersweep::launchers
