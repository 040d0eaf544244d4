#include "ci/comment.hpp"

#include <climits>

#include <nlohmann/json.hpp>

#include "core/utf8.hpp"
#include "http/http_client.hpp"
#include "platform/machine.hpp"

namespace infersweep::ci {
namespace {

constexpr const char* marker = "<!-- infersweep -->\n";
constexpr std::size_t page_size = 100;
constexpr int most_pages = 30;

JsonField call(const GitHub& github, const std::string& route, const std::string& body = "",
               const std::string& method = "") {
  const HttpReply reply = http_call({.url = github.repository_url + route,
                                     .json_body = body,
                                     .bearer_token = github.token,
                                     .method = method});
  if (!reply.ok()) {
    fail("GitHub gave HTTP {} for {}: {}", reply.status, route, printable(reply.body));
  }
  return JsonField::parse(reply.body, "GitHub's reply");
}

/// The number is never taken from an artifact, which a fork could forge.
std::optional<int> pull_request_of(const GitHub& github, const JsonField& event) {
  if (event["pull_request"].present()) {
    return event["pull_request"]["number"].int32(1, INT_MAX);
  }
  const JsonField run = event["workflow_run"];
  if (!run.present()) {
    return std::nullopt;
  }
  const std::string head =
      run["head_repository"]["owner"]["login"].string() + ":" + run["head_branch"].string();
  for (const JsonField& request : call(github, "/pulls?head=" + url_encode(head)).items()) {
    if (request["head"]["sha"].string() == run["head_sha"].string()) {
      return request["number"].int32(1, INT_MAX);
    }
  }
  return std::nullopt;
}

std::optional<std::int64_t> our_comment(const GitHub& github, const std::string& route) {
  for (int page = 1; page <= most_pages; ++page) {
    const std::vector<JsonField> comments =
        call(github, fmt::format("{}?per_page={}&page={}", route, page_size, page)).items();
    for (const JsonField& comment : comments) {
      // Anybody can write the marker.
      if (comment["user"]["type"].string_or("") == "Bot" &&
          comment["body"].string_or("").starts_with(marker)) {
        return comment["id"].integer(1, INT64_MAX);
      }
    }
    if (comments.size() < page_size) {
      break;
    }
  }
  return std::nullopt;
}

std::string required_variable(const char* name) {
  const std::optional<std::string> value = environment_variable(name);
  if (!value) {
    fail("{} is not set", name);
  }
  return *value;
}

}  // namespace

GitHub GitHub::from_environment() {
  return {required_variable("GITHUB_API_URL") + "/repos/" + required_variable("GITHUB_REPOSITORY"),
          required_variable("GITHUB_TOKEN")};
}

bool post_comment(const GitHub& github, const JsonField& event, const std::string& markdown) {
  const std::optional<int> number = pull_request_of(github, event);
  if (!number) {
    return false;
  }
  const std::string route = fmt::format("/issues/{}/comments", *number);
  const std::string body = to_text({{"body", marker + markdown}});
  if (const std::optional<std::int64_t> id = our_comment(github, route)) {
    call(github, fmt::format("/issues/comments/{}", *id), body, "PATCH");
  } else {
    call(github, route, body);
  }
  return true;
}

}  // namespace infersweep::ci
