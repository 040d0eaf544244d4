#include "secrets/secret_files.hpp"

#include <fstream>
#include <functional>
#include <string>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"

namespace infersweep {
namespace {

std::string hidden_form(const fs::path& file, const std::string& piece, SecretHider& hider) {
  if (!file.extension().native().starts_with(".json")) {
    return hider.in_text(piece);
  }
  try {
    const std::string json = hider.in_json(piece);
    return json == piece ? json : json + "\n";
  } catch (const Error&) {
    return hider.in_text(piece);  // A launcher's file may be cut short, or have Python's NaN.
  }
}

/// Passes the file on in pieces of whole lines, without its secrets. Returns whether it had any.
bool filter(const fs::path& file, SecretHider& hider,
            const std::function<void(const std::string&)>& take) {
  const std::size_t least_piece = file.extension() == ".jsonl" ? 1 : 64 * mebibyte;
  bool had_secret = false;
  std::ifstream input(file, std::ios::binary);
  for (std::string piece; input; piece.clear()) {
    for (std::string line; piece.size() < least_piece && std::getline(input, line);) {
      piece.append(line).append(input.eof() ? "" : "\n");
    }
    const std::string hidden = hidden_form(file, piece, hider);
    had_secret = had_secret || hidden != piece;
    take(hidden);
  }
  return had_secret;
}

void rewrite(const fs::path& file, SecretHider& hider) {
  const fs::path temporary =
      file.parent_path() / fmt::format(".{:x}.tmp", stable_hash(file.native()));
  const File output(temporary, File::Mode::replace);
  std::error_code has_no_permissions;
  fs::permissions(temporary, fs::status(file).permissions(), has_no_permissions);
  if (filter(file, hider, [&](const std::string& piece) { output.write(piece); })) {
    fs::rename(temporary, file);
  } else {
    fs::remove(temporary);
  }
}

}  // namespace

void start_private_log(const fs::path& log) {
  make_folder(log.parent_path());
  const File file(log, File::Mode::append);
  std::error_code has_no_permissions;
  fs::permissions(log, fs::perms::owner_read | fs::perms::owner_write, has_no_permissions);
}

void share_log(const fs::path& log) {
  std::error_code has_no_permissions;
  const fs::perms of_folder = fs::status(log.parent_path(), has_no_permissions).permissions();
  if (!has_no_permissions) {
    fs::permissions(log, of_folder & (fs::perms::group_read | fs::perms::others_read),
                    fs::perm_options::add, has_no_permissions);
  }
}

void hide_secrets_in_files(const std::vector<fs::path>& files, SecretHider hider) {
  // The first reading learns the values that are named anywhere.
  bool has_any = false;
  for (const fs::path& file : files) {
    has_any = filter(file, hider, [](const std::string& /*piece*/) {}) || has_any;
  }
  std::vector<std::string> problems;
  for (const fs::path& file : has_any ? files : std::vector<fs::path>()) {
    try {
      rewrite(file, hider);
    } catch (const std::runtime_error& error) {
      problems.push_back(
          fmt::format("{} may still hold a secret: {}", file.string(), error.what()));
    }
  }
  if (!problems.empty()) {
    throw Error(join(problems, "\n"));
  }
}

}  // namespace infersweep
