#include "launchers/paths.hpp"

#include <algorithm>
#include <cctype>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::launchers {
namespace {

constexpr std::size_t max_carried_bytes = 256 * kibibyte;

bool continues_a_name(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || contains("-_.", {&letter, 1});
}

/// "a/b" is not replaced within "a/b-2" or "x/a/b".
std::string replace_whole(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at)) {
    const std::size_t end = at + from.size();
    if ((at > 0 && (continues_a_name(text[at - 1]) || text[at - 1] == '/')) ||
        (end < text.size() && continues_a_name(text[end]))) {
      at = end;
    } else {
      text.replace(at, from.size(), to);
      at += to.size();
    }
  }
  return text;
}

}  // namespace

Paths::Paths(const Recording& recording, fs::path checkout, std::string model)
    : checkout_(std::move(checkout)), model_(std::move(model)) {
  // An engine fetches a model by its hub id, so the script's own download is not needed.
  for (const Call& call : recording.calls) {
    const std::vector<std::string_view> parts = split(call.input, ' ');
    if (call.kind == Call::Kind::download && parts.size() == 3 && parts[0] == "model") {
      weights_[std::string(parts[2])] = parts[1] == model_ ? "${model-path}" : parts[1];
    }
  }
  weights_[std::string(served_weights)] = "${model-path}";
}

std::string Paths::take_along(const std::string& path, const std::string& contents,
                              const Call& call) {
  if (contents.size() > max_carried_bytes || !is_valid_utf8(contents)) {
    fail<NotCarried>("{}: it needs {}, and a tuning holds only text of up to {}", call.location,
                     printable(path), format_bytes(max_carried_bytes));
  }
  std::string name = safe_file_name(fs::path(path).filename().native());
  while (files.try_emplace(name, contents).first->second != contents) {
    name.insert(0, "other-");
  }
  return "${folder}/" + name;
}

std::string Paths::named(const std::string& value, const Call& call, const Call& written) {
  if (value.empty()) {
    return value;
  }
  const std::string path = (fs::path(call.folder) / value).lexically_normal();
  if (const auto file = written.files.find(path);
      file != written.files.end() && !file->second.empty()) {
    return take_along(path, file->second, call);
  }
  const fs::path original = checkout_ / path_in_checkout(path);
  const bool may_be_in_checkout = is_within(path, workspace) && contains(value, "/") &&
                                  path != workspace && !is_within(path, "/workspace/results");
  if (may_be_in_checkout && is_file(original)) {
    // The sandbox has no hidden entries, and a link may lead out of the checkout.
    const fs::path real = fs::canonical(original).lexically_relative(fs::canonical(checkout_));
    if (real.native().starts_with('.')) {
      fail<NotCarried>("{}: it needs {}, which is outside its sandbox", call.location,
                       printable(value));
    }
    read_from_checkout.insert(path_in_checkout(path));
    return take_along(path, read_head(original, max_carried_bytes), call);
  }
  if (may_be_in_checkout && value != model_ && is_folder(original)) {
    fail<NotCarried>("{}: it needs the checkout's folder {}, which a tuning cannot hold",
                     call.location, printable(path_in_checkout(path)));
  }
  std::string text = named_within(value, written);
  for (const auto& [other, contents] : written.files) {
    if (!contents.empty() && is_within(other, path) &&
        !is_among(path, {workspace, "/workspace/results", "/tmp"})) {
      fail<NotCarried>("{}: it needs the folder {} that it has filled, which a tuning cannot hold",
                       call.location, printable(path));
    }
  }
  if (contains(text, "/import/") || text.starts_with("/models/")) {
    fail<NotCarried>("{}: it builds on a path that only the image or the machine has: {}",
                     call.location, printable(text));
  }
  return text;
}

std::string Paths::named_within(const std::string& text, const Call& written) {
  std::string named = as_template(text);
  for (const auto& [path, contents] : written.files) {
    if (!contents.empty() && replace_whole(named, path, "") != named) {
      named = replace_whole(named, path, take_along(path, contents, written));
    }
  }
  for (const auto& [folder, name] : weights_) {
    named = replace_whole(named, folder, name);
  }
  named = replace_whole(named, as_template(model_), "${model-path}");
  return replace_whole(replace_whole(named, "/workspace/results", "${folder}"), workspace,
                       "${folder}");
}

bool Paths::mentions_weights(const std::string& text) const {
  return contains(text, "/models/") || std::ranges::any_of(weights_, [&](const auto& folder) {
           return contains(text, folder.first);
         });
}

}  // namespace infersweep::launchers
