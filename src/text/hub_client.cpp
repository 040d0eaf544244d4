#include "text/hub_client.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "crypto/sha256.hpp"
#include "json/json.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"

namespace infersweep::text {
namespace {

/// The folder that a variable names, or `fallback`. A leading "~" is expanded, since variables set
/// in a Dockerfile or a CI file have passed through no shell.
fs::path path_from(const char* variable, const fs::path& fallback) {
  std::string value = environment_variable(variable).value_or(fallback.string());
  if (value == "~" || value.starts_with("~/")) {
    return environment_variable("HOME").value_or(".") + value.substr(1);
  }
  return value;
}

bool is_switched_on(const char* variable) {
  const std::string value = to_lower(environment_variable(variable).value_or(""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

constexpr int fruitless_attempts = 3;
constexpr double lock_wait_seconds = 6 * 3600;  // Another process may be fetching a large shard.

bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

std::string header_or(const HttpReply& reply, const char* first, const char* second) {
  for (const char* name : {first, second}) {
    if (reply.headers.contains(name)) {
      return reply.headers.at(name);
    }
  }
  return "";
}

/// The seconds after which a 429 says to ask again, from `RateLimit: "api";r=0;t=55` or else from
/// Retry-After. Every reply has the first header, so it counts only if no request remains.
std::optional<std::int64_t> seconds_until_allowed(const HttpReply& reply) {
  if (reply.status != 429) {
    return std::nullopt;
  }
  const std::string limits = replace_all(header_or(reply, "ratelimit", ""), " ", "");
  for (const std::string_view limit : split(limits, ',')) {
    const auto parameters = split(limit, ';');
    const auto reset =
        std::ranges::find_if(parameters, [](auto each) { return each.starts_with("t="); });
    if (reset != parameters.end() && std::ranges::count(parameters, "r=0") > 0) {
      return parse_integer(reset->substr(2));
    }
  }
  return parse_integer(header_or(reply, "retry-after", ""));
}

/// For notes that only save a later request: a read-only cache works without them.
void write_note(const fs::path& path, std::string_view text) {
  try {
    make_folder(path.parent_path());
    write_file(path, text);
  } catch (const Error&) {
    return;
  }
}

}  // namespace

bool is_commit_hash(std::string_view text) {
  return is_hex(text, 40);
}

const char* noun_of(Repository kind) {
  return kind == Repository::model ? "model" : "dataset";
}

HubClient::HubClient(HubSettings settings, std::string name, Repository kind,
                     DownloadProgress progress)
    : settings_(std::move(settings)),
      name_(std::move(name)),
      kind_(kind),
      progress_(std::move(progress)),
      folder_(settings_.cache /
              fmt::format("{}s--{}", noun_of(kind), replace_all(name_, "/", "--"))) {}

std::optional<std::string> HubClient::cached_commit(const std::string& revision) const {
  const std::string commit(trim(read_tail(folder_ / "refs" / revision, kibibyte)));
  return is_commit_hash(commit) ? std::optional(commit) : std::nullopt;
}

fs::path HubClient::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

bool HubClient::known_absent(const std::string& commit, const std::string& name) const {
  return is_file(folder_ / ".no_exist" / commit / name);
}

void HubClient::refuse(const HttpReply& reply, std::string_view subject) const {
  std::string detail = fmt::format("HTTP {}", reply.status);
  if (reply.headers.contains("x-error-message")) {
    detail += ": " + printable(reply.headers.at("x-error-message"));
  }
  if (reply.status == 429 || reply.status >= 500) {
    fail<NetworkError>("{} cannot serve {} now ({})", settings_.endpoint, subject, detail);
  }
  // The hub gives the same answer for a model that is private and for one that does not exist.
  fail("{} has no {} that we may read ({}). Check the name; a private or gated {} needs {}",
       settings_.endpoint, subject, detail, noun_of(kind_),
       settings_.token.empty() ? "HF_TOKEN" : "a token with access to it");
}

HttpReply HubClient::call_patiently(const HttpCall& call) const {
  constexpr int most_waits = 5;
  constexpr std::int64_t longest_wait_seconds = 600;  // The hub counts in windows of five minutes.
  for (int waits = 0;; ++waits) {
    HttpReply reply = http_call(call);
    const std::optional<std::int64_t> seconds = seconds_until_allowed(reply);
    if (!seconds || *seconds > longest_wait_seconds || waits == most_waits) {
      return reply;
    }
    // The further second is for the hub's rounding.
    const double end = monotonic_seconds() + static_cast<double>(*seconds) + 1;
    while (monotonic_seconds() < end) {
      throw_if_interrupted();
      progress_(fmt::format("waiting {} for the hub's rate limit",
                            format_duration(end - monotonic_seconds())));
      sleep_seconds(0.1);
    }
  }
}

std::string HubClient::resolve(const std::string& revision) const {
  const std::string url = fmt::format("{}/api/{}s/{}/revision/{}", settings_.endpoint,
                                      noun_of(kind_), name_, url_encode(revision));
  const HttpCall call{.url = url, .bearer_token = settings_.token};
  // As in huggingface_hub, the cache's answer serves at once when the hub gives none.
  const HttpReply reply = cached_commit(revision) ? http_call(call) : call_patiently(call);
  if (!reply.ok()) {
    refuse(reply, fmt::format("{} '{}' at revision '{}'", noun_of(kind_), name_, revision));
  }
  const JsonField commit = JsonField::parse(reply.body, "the reply from " + url)["sha"];
  if (!is_commit_hash(commit.string())) {
    commit.reject("is not a commit hash");
  }
  if (!is_commit_hash(revision) && cached_commit(revision) != commit.string()) {
    write_note(folder_ / "refs" / revision, commit.string());
  }
  return commit.string();
}

bool HubClient::fetch(const std::string& commit, const std::string& name) const {
  Blob blob{.name = name,
            .url = fmt::format("{}/{}{}/resolve/{}/{}", settings_.endpoint,
                               kind_ == Repository::dataset ? "datasets/" : "", name_, commit,
                               replace_all(url_encode(name), "%2F", "/"))};
  const HttpReply head =
      call_patiently({.url = blob.url, .bearer_token = settings_.token, .head_only = true});
  if (head.status == 404) {
    // A mirror's bare 404, or one for an unknown commit, is not worth remembering.
    if (header_or(head, "x-error-code", "") == "EntryNotFound" || is_folder(snapshot(commit))) {
      write_note(folder_ / ".no_exist" / commit / name, "");
    }
    return false;
  }
  if (!head.ok()) {
    refuse(head, fmt::format("file {} of '{}'", name, name_));
  }
  // For a large file the hub redirects to storage, and describes the file in "linked" headers.
  blob.etag =
      replace_all(replace_all(header_or(head, "x-linked-etag", "etag"), "W/", ""), "\"", "");
  blob.size = parse_integer(header_or(head, "x-linked-size", "content-length"));
  if (blob.etag != safe_file_name(blob.etag)) {
    fail("{} has no usable ETag; is HF_ENDPOINT a model hub?", blob.url);
  }

  const fs::path destination = folder_ / "blobs" / blob.etag;
  download(blob, destination);
  const fs::path link = snapshot(commit) / name;
  make_folder(link.parent_path());
  std::error_code error;
  fs::create_symlink(destination.lexically_relative(link.parent_path()), link, error);
  if (!is_file(link)) {  // Another process may have made the link first.
    fail("cannot create the link {}: {}", link.string(), error.message());
  }
  return true;
}

void HubClient::download(const Blob& blob, const fs::path& destination) const {
  const fs::path locks = settings_.cache / ".locks" / folder_.filename();
  make_folder(locks);
  make_folder(destination.parent_path());
  const File lock(locks / (blob.etag + ".lock"), File::Mode::append);
  const double deadline = monotonic_seconds() + lock_wait_seconds;
  while (!lock.try_lock()) {
    throw_if_interrupted();
    if (monotonic_seconds() > deadline) {
      fail("another process has held {} for too long", lock.path().string());
    }
    progress_(fmt::format("waiting for another process to download {}", blob.name));
    sleep_seconds(0.1);
  }
  if (is_file(destination)) {
    return;
  }

  const fs::path partial = destination.string() + ".incomplete";
  std::uint64_t furthest = 0;
  for (int failures = 0;;) {
    try {
      continue_download(blob, partial);
      break;
    } catch (const NetworkError& error) {
      const std::uint64_t size = fs::file_size(partial);
      failures = size > furthest ? 0 : failures + 1;
      furthest = std::max(furthest, size);
      if (failures == fruitless_attempts) {
        fail<NetworkError>("{}. The next attempt resumes from {}", error.what(),
                           format_bytes(size));
      }
      sleep_seconds(0.2 * failures);
    }
  }

  // A large file's ETag is its SHA-256.
  const bool wrong_size = blob.size && std::cmp_not_equal(fs::file_size(partial), *blob.size);
  if (wrong_size || (is_hex(blob.etag, 64) && sha256_of(partial) != blob.etag)) {
    fs::remove(partial);
    fail("the download of {} has the wrong {} and was discarded; try again", blob.name,
         wrong_size ? "size" : "checksum");
  }
  fs::rename(partial, destination);
}

void HubClient::continue_download(const Blob& blob, const fs::path& partial) const {
  const File file(partial, File::Mode::append);
  if (!blob.size || std::cmp_greater(file.size(), *blob.size)) {
    file.truncate();
  }
  std::uint64_t received = file.size();
  if (blob.size && std::cmp_equal(received, *blob.size)) {
    return;
  }
  bool is_first_piece = true;
  const auto take = [&](int status, std::string_view bytes) {
    if (std::exchange(is_first_piece, false) && status != 206) {
      file.truncate();  // The server ignored the range, and is sending the whole file.
      received = 0;
    }
    file.write(bytes);
    received += bytes.size();
    progress_(fmt::format("downloading {}: {} of {}", blob.name, format_bytes(received),
                          blob.size ? format_bytes(*blob.size) : "an unknown size"));
  };
  const HttpReply reply = call_patiently({.url = blob.url,
                                          .bearer_token = settings_.token,
                                          .first_byte = received,
                                          .timeout_seconds = 0,
                                          .on_body = take});
  if (!reply.ok()) {
    refuse(reply, fmt::format("file {} of '{}'", blob.name, name_));
  }
  file.sync();
}

HubSettings HubSettings::from_environment() {
  const fs::path home =
      path_from("HF_HOME", path_from("XDG_CACHE_HOME", "~/.cache") / "huggingface");
  HubSettings settings;
  settings.cache = path_from("HF_HUB_CACHE", path_from("HUGGINGFACE_HUB_CACHE", home / "hub"));
  settings.offline = is_switched_on("HF_HUB_OFFLINE") || is_switched_on("TRANSFORMERS_OFFLINE");

  settings.endpoint = environment_variable("HF_ENDPOINT").value_or("https://huggingface.co");
  settings.endpoint.erase(settings.endpoint.find_last_not_of('/') + 1);

  const fs::path token_file = path_from("HF_TOKEN_PATH", home / "token");
  if (const auto token = environment_variable("HF_TOKEN")) {
    settings.token = trim(*token);
  } else if (is_file(token_file)) {
    settings.token = trim(read_file(token_file, 64 * kibibyte));
  }
  return settings;
}

}  // namespace infersweep::text
