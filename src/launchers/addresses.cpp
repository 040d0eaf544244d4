#include "launchers/addresses.hpp"

#include <algorithm>
#include <array>

#include "core/strings.hpp"

namespace infersweep::launchers {
namespace {

constexpr std::array local_hosts = {"0.0.0.0", "127.0.0.1", "localhost"};
constexpr const char* digits = "0123456789";

struct Mention {
  std::size_t start = 0;
  std::string host;
  std::string port;

  [[nodiscard]] std::size_t size() const { return host.size() + 1 + port.size(); }
};

/// Returns each "host:port" of this machine in the text, the last one first.
std::vector<Mention> mentions_in(const std::string& text) {
  std::vector<Mention> mentions;
  for (const std::string host : local_hosts) {
    for (auto at = text.find(host + ":"); at != std::string::npos;
         at = text.find(host + ":", at + 1)) {
      const std::size_t first = at + host.size() + 1;
      const std::string port = text.substr(first, text.find_first_not_of(digits, first) - first);
      if (!port.empty()) {
        mentions.push_back({at, host, port});
      }
    }
  }
  std::ranges::sort(mentions, std::greater(), &Mention::start);
  return mentions;
}

std::string in_kebab_case(const std::string& label) {
  return replace_all(to_lower(label.substr(std::min(label.find_first_not_of('-'), label.size()))),
                     "_", "-");
}

bool labels_a(const std::string& label, const std::string& noun) {
  return ("-" + in_kebab_case(label)).ends_with("-" + noun);
}

bool is_port_number(const std::string& value) {
  const std::optional<std::int64_t> number = parse_integer(value);
  return number > 0 && number < 1 << 16;
}

}  // namespace

std::string Addresses::Port::as_variable() const {
  return fmt::format("${{{}.{}port}}", process, name.empty() ? "" : name + "-");
}

Addresses::Addresses(const std::vector<NamedServer>& servers, const std::vector<Call>& requests) {
  for (const NamedServer& server : servers) {
    add_listening_ports(server, requests);
  }
  for (const NamedServer& server : servers) {
    for (const GivenFlag& flag : flags_in(server.call->argv)) {
      for (const Mention& mention : mentions_in(join(flag.values, " "))) {
        add(mention.port, server.name, flag.name);
      }
    }
  }
}

void Addresses::add(const std::string& number, const std::string& process,
                    const std::string& label) {
  std::string name = in_kebab_case(label);
  for (const std::string_view ending : {"-port", "-addr", "-address"}) {
    name.resize(name.size() - (name.ends_with(ending) ? ending.size() : 0));
  }
  name = name == "port" ? "data" : safe_file_name(name);
  while (std::ranges::any_of(ports_, [&](const auto& other) {
    return other.second.process == process && other.second.name == name;
  })) {
    name += "-next";
  }
  ports_.try_emplace(number, Port{process, name});
}

void Addresses::add_listening_ports(const NamedServer& server, const std::vector<Call>& requests) {
  std::map<std::string, std::string> by_flag;
  for (const GivenFlag& flag : flags_in(server.call->argv)) {
    if (labels_a(flag.name, "port") && flag.values.size() == 1 && is_port_number(flag.values[0])) {
      by_flag[flag.name] = flag.values[0];
    }
  }
  // ATOM serves HTTP on the first of these, and has another use for the second.
  const auto usual = by_flag.find(by_flag.contains("--server-port") ? "--server-port" : "--port");
  std::string main = usual == by_flag.end() ? "" : usual->second;
  for (const Call& request : requests) {
    const std::string text = join(request.argv, " ");
    for (const Mention& mention : mentions_in(text)) {
      const bool is_its = std::ranges::any_of(
          by_flag, [&](const auto& flag) { return flag.second == mention.port; });
      const std::string path(split(text.substr(mention.start + mention.size()) + " ", ' ').front());
      if (is_its && health_paths_.try_emplace(server.name, path).second) {
        main = mention.port;
      }
    }
  }
  if (!main.empty()) {
    ports_.try_emplace(main, Port{server.name});
  }
  for (const auto& [flag, number] : by_flag) {
    add(number, server.name, flag);
  }
}

std::string Addresses::named(const std::string& process, const std::string& label,
                             std::string value) const {
  if (labels_a(label, "port") && ports_.contains(value)) {
    return ports_.at(value).as_variable();
  }
  if (label.starts_with('-') && labels_a(label, "host") &&
      std::ranges::count(local_hosts, value) > 0) {
    return fmt::format("${{{}.host}}", process);
  }
  for (const Mention& mention : mentions_in(value)) {
    if (const auto port = ports_.find(mention.port); port != ports_.end()) {
      // An engine's ranks meet on a further port, which is to stay on loopback where it was.
      const bool stays = port->second.process == engine_name && !port->second.name.empty() &&
                         mention.host != "0.0.0.0";
      value.replace(
          mention.start, mention.size(),
          fmt::format("{}:{}",
                      stays ? mention.host : fmt::format("${{{}.host}}", port->second.process),
                      port->second.as_variable()));
    }
  }
  for (const auto& [number, port] : ports_) {
    for (const char* before : {"port\":", "port\": ", "port: "}) {
      value = replace_all(value, fmt::format("{}{}", before, number), before + port.as_variable());
    }
  }
  return value;
}

std::string Addresses::process_at(const std::string& text) const {
  for (const Mention& mention : mentions_in(text)) {
    if (const auto port = ports_.find(mention.port);
        port != ports_.end() && port->second.name.empty()) {
      return port->second.process;
    }
  }
  return "";
}

std::string Addresses::health_path_of(const std::string& process) const {
  return health_paths_.contains(process) ? health_paths_.at(process) : "";
}

bool Addresses::has_main_port(const std::string& process) const {
  return std::ranges::any_of(ports_, [&](const auto& port) {
    return port.second.process == process && port.second.name.empty();
  });
}

std::map<std::string, std::set<std::string>> Addresses::further_ports() const {
  std::map<std::string, std::set<std::string>> names;
  for (const auto& [number, port] : ports_) {
    if (!port.name.empty()) {
      names[port.process].insert(port.name);
    }
  }
  return names;
}

}  // namespace infersweep::launchers
