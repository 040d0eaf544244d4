#include "support/engine_server.hpp"

#include <stdexcept>

#include "core/strings.hpp"

namespace infersweep::testing {
namespace {

Arguments serve_command(const fs::path& model, const Arguments& flags) {
  Arguments argv = {"infersweep-engine",   "serve", "--model", model, "--port", "0",
                    "--served-model-name", "m"};
  argv.insert(argv.end(), flags.begin(), flags.end());
  return argv;
}

}  // namespace

EngineServer::EngineServer(const fs::path& model, const Arguments& flags, Environment environment)
    : EngineServer(Command{serve_command(model, flags)}, std::move(environment)) {}

EngineServer::EngineServer(const Command& command, Environment environment)
    : program_(command.argv, {}, std::move(environment)) {
  constexpr std::string_view announcement = "serving m at ";
  wait_until("the engine serves", [&] {
    if (program_.process().wait()) {
      throw std::runtime_error(program_.errors());
    }
    // It need not be the last line, since mpirun passes on those of the ranks in its own time.
    const std::string log = program_.errors();
    const std::size_t start = log.find(announcement);
    const std::size_t end = log.find('\n', start);
    if (end != std::string::npos) {
      url_ = log.substr(start, end - start).substr(announcement.size());
    }
    return !url_.empty();
  });
}

int EngineServer::port() const {
  return std::stoi(url_.substr(url_.rfind(':') + 1));
}

HttpReply EngineServer::call(const std::string& path, const std::string& body) const {
  return http_call({.url = url_ + path, .json_body = body, .timeout_seconds = 300});
}

std::string EngineServer::successful_body(const std::string& path, const std::string& body) const {
  HttpReply reply = call(path, body);
  if (!reply.ok()) {
    fail<std::runtime_error>("{} gave HTTP {}: {}", path, reply.status, reply.body);
  }
  return std::move(reply.body);
}

JsonField EngineServer::json(const std::string& path, const std::string& body) const {
  return JsonField::parse(successful_body(path, body), path);
}

std::vector<JsonField> EngineServer::events(const std::string& path,
                                            const std::string& body) const {
  const std::string stream = successful_body(path, body);
  if (!stream.ends_with("data: [DONE]\n\n")) {
    fail<std::runtime_error>("the stream does not end with [DONE]: {}", stream);
  }
  std::vector<JsonField> events;
  for (const std::string_view line : split(stream, '\n')) {
    if (line.starts_with("data: {")) {
      events.push_back(JsonField::parse(line.substr(line.find('{')), "an event"));
    }
  }
  return events;
}

double EngineServer::metric(const std::string& name) const {
  const std::string page = successful_body("/metrics", "");
  const std::string line_start = "\ninfersweep_" + name + " ";
  if (!contains(page, line_start)) {
    fail<std::runtime_error>("there is no metric {}", name);
  }
  return std::stod(page.substr(page.find(line_start) + line_start.size()));
}

std::vector<int> ranks_of(const fs::path& model) {
  const std::string pattern =
      fmt::format("^[^ ]*infersweep-engine .*{}.* --rank-of", model.string());
  const std::string list = run_to_end({"pgrep", "--full", pattern}).output;
  std::vector<int> ranks;
  for (const std::string_view line : split(list, '\n')) {
    if (!line.empty()) {
      ranks.push_back(std::stoi(std::string(line)));
    }
  }
  return ranks;
}

}  // namespace infersweep::testing
