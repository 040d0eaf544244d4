#include "runners/site/site_file.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "yaml/schema.hpp"

namespace infersweep::runners {
namespace {

constexpr int most_of_anything = 1 << 16;
constexpr int seconds_in_a_day = 86'400;

schema::ShapePointer site_shape() {
  using namespace schema;
  const ShapePointer words = possibly_empty_list_of(text());
  const ShapePointer count = integer(1, most_of_anything);
  const ShapePointer seconds = integer(1, seconds_in_a_day);
  const ShapePointer hardware =
      record("a kind of hardware", {optional("partition", text()), optional("gres", text()),
                                    optional("constraint", text()),
                                    optional("gpus-per-node", count), optional("options", words)});
  const ShapePointer slurm = record(
      "a runner's Slurm settings",
      {optional("partition", text()), optional("account", text()), optional("time-limit", text()),
       optional("gres", text()), optional("memory", text()), optional("options", words),
       optional("step-options", words), optional("max-jobs", integer(1, 256)),
       optional("poll-interval", seconds), optional("controller-timeout", seconds),
       optional("heartbeat-timeout", integer(3, seconds_in_a_day)),
       optional("hardware", dictionary_of(hardware))});
  const ShapePointer runtime = one_of({"docker", "podman", "apptainer", "pyxis"});
  const ShapePointer container = choice_of(
      {runtime, record("a runner's container settings",
                       {required("runtime", runtime), optional("command", list_of(text())),
                        optional("options", words), optional("image-folder", text()),
                        optional("only-on-nodes", boolean())})},
      [](const YamlNode& value) { return value.kind == YamlNode::Kind::map; });
  const ShapePointer network = record(
      "a runner's network", {optional("interface", text()), optional("rdma-devices", words)});

  const ShapePointer revision = one_of({"v1.0.50", "a98738de", "sa-submission-q2-2026"});
  const ShapePointer srt =
      record("the settings for srt-slurm recipes",
             {optional("configs", text()),
              optional("revision",
                       choice_of({revision, dictionary_of(revision)}, [](const YamlNode& value) {
                         return value.kind == YamlNode::Kind::map;
                       }))});

  std::vector<Field> common = {optional("mounts", words),
                               optional("environment", dictionary_of(scalar())),
                               optional("models", dictionary_of(text())),
                               optional("images", dictionary_of(text())),
                               optional("venvs", dictionary_of(text())),
                               optional("srt-slurm", srt)};
  std::vector<Field> own = {optional("device", one_of({"cpu", "cuda", "hip"})),
                            optional("gpus-per-node", count),
                            optional("cores", count),
                            optional("exclusive", boolean()),
                            optional("program-folder", text()),
                            optional("script", text()),
                            optional("script-takes", one_of({"rest", "all"})),
                            optional("slurm", slurm),
                            optional("container", container),
                            optional("network", network)};
  own.insert(own.end(), common.begin(), common.end());
  common.push_back(optional("runners", dictionary_of(record("a runner", own))));
  return record("a site file", common);
}

std::optional<int> count_in(const YamlNode& node) {
  return node.present() ? std::optional(static_cast<int>(*node.integer())) : std::nullopt;
}

/// Minutes, M:S, H:M:S, D-H, D-H:M or D-H:M:S.
bool is_time_limit(std::string_view text) {
  const std::string with_colons = replace_all(text, "-", ":");
  const std::vector<std::string_view> numbers = split(with_colons, ':');
  const std::size_t dash = text.rfind('-');
  const bool has_days = dash != std::string_view::npos;
  return is_among(to_lower(text), {"unlimited", "infinite"}) ||
         (numbers.size() <= (has_days ? 4U : 3U) && (!has_days || dash == numbers[0].size()) &&
          std::ranges::all_of(numbers, [](auto number) { return parse_integer(number) >= 0; }));
}

/// Turns a file that passed the schema into its typed form.
class SiteReader {
 public:
  SiteReader(const fs::path& file, Problems& problems)
      : folder_(fs::absolute(file).parent_path()), problems_(problems) {}

  SiteFile read(const YamlNode& root) {
    SiteFile site;
    add_common(root, site.common);
    for (const YamlMember& member : root["runners"].members) {
      site.entries.push_back({read_runner(member), (*member.value)["exclusive"].boolean()});
      add_common(root, site.entries.back().settings);
    }
    return site;
  }

 private:
  [[nodiscard]] std::string path_of(std::string_view text) const {
    const fs::path path =
        text.starts_with("~/")
            ? fs::path(environment_variable("HOME").value_or("/")) / text.substr(2)
            : folder_ / text;
    return path.lexically_normal();
  }

  /// An image or a program is a name, unless it starts like a path.
  [[nodiscard]] std::string name_or_path(const std::string& text) const {
    return text.starts_with('.') || text.starts_with("~/") ? path_of(text) : text;
  }

  Mount read_mount(const YamlNode& node) {
    std::vector<std::string_view> parts = split(node.text, ':');
    const bool read_only = parts.size() > 1 && parts.back() == "ro";
    if (read_only || (parts.size() > 1 && parts.back() == "rw")) {
      parts.pop_back();
    }
    if (parts.size() > 2 || parts[0].empty() || (parts.size() == 2 && !parts[1].starts_with('/'))) {
      problems_.add(node.line,
                    fmt::format("the mount {} is not SOURCE[:/TARGET][:ro]", node.describe()));
    }
    const std::string source = path_of(parts.front());
    return {source, parts.size() == 1 ? source : std::string(parts[1]), read_only};
  }

  /// What `settings` has already goes first.
  void add_common(const YamlNode& node, Settings& settings) {
    for (const YamlPointer& mount : node["mounts"].items) {
      settings.mounts.push_back(read_mount(*mount));
    }
    for (const YamlMember& variable : node["environment"].members) {
      if (variable.key.empty() || contains(variable.key, "=")) {
        problems_.add(variable.line, "the name of a variable must not be empty or hold '='");
      }
      settings.environment.try_emplace(variable.key, variable.value->text);
    }
    for (const YamlMember& model : node["models"].members) {
      settings.models.try_emplace(model.key, path_of(model.value->text));
    }
    for (const YamlMember& image : node["images"].members) {
      settings.images.emplace_back(image.key, name_or_path(image.value->text));
    }
    for (const YamlMember& venv : node["venvs"].members) {
      settings.venvs.emplace_back(venv.key, path_of(venv.value->text));
    }
    const YamlNode& srt = node["srt-slurm"];
    if (settings.srt.configs.empty() && srt["configs"].present()) {
      settings.srt.configs = path_of(srt["configs"].text);
    }
    for (const YamlMember& revision : srt["revision"].members) {
      settings.srt.revisions.emplace_back(revision.key, revision.value->text);
    }
    if (!srt["revision"].text.empty()) {
      settings.srt.revisions.emplace_back("*", srt["revision"].text);
    }
  }

  void check_gres(const YamlNode& node) {
    if (const auto parts = split(node["gres"].text, ':'); parts.size() > 2) {
      problems_.add(node.line_of("gres"),
                    "'gres' must be NAME or NAME:TYPE; each job adds its own count");
    } else if (parts.size() == 2 && parse_integer(parts[1]).value_or(100) <= 16) {
      problems_.add(node.line_of("gres"), "'gres' must have no count; each job adds its own");
    }
  }

  SlurmSettings read_slurm(const YamlNode& node) {
    const SlurmSettings usual;
    SlurmSettings slurm{
        .partition = node["partition"].text,
        .account = node["account"].text,
        .time_limit = node["time-limit"].text,
        .gres = node["gres"].present() ? node["gres"].text : usual.gres,
        .memory = node["memory"].text,
        .options = node["options"].texts(),
        .step_options = node["step-options"].texts(),
        .max_jobs = count_in(node["max-jobs"]).value_or(usual.max_jobs),
        .poll_seconds = count_in(node["poll-interval"]).value_or(usual.poll_seconds),
        .controller_seconds =
            count_in(node["controller-timeout"]).value_or(usual.controller_seconds),
        .heartbeat_seconds = count_in(node["heartbeat-timeout"]).value_or(usual.heartbeat_seconds)};
    if (node["time-limit"].present() && !is_time_limit(slurm.time_limit)) {
      problems_.add(node.line_of("time-limit"),
                    fmt::format("'time-limit' must be minutes, H:M:S or D-H:M:S, not {}",
                                node["time-limit"].describe()));
    }
    check_gres(node);
    for (const YamlMember& member : node["hardware"].members) {
      const YamlNode& kind = *member.value;
      check_gres(kind);
      slurm.hardware[to_lower(member.key)] = {.partition = kind["partition"].text,
                                              .gres = kind["gres"].text,
                                              .constraint = kind["constraint"].text,
                                              .gpus_per_node = count_in(kind["gpus-per-node"]),
                                              .options = kind["options"].texts()};
    }
    return slurm;
  }

  [[nodiscard]] ContainerSettings read_container(const YamlNode& node) const {
    const std::string cache = environment_variable("XDG_CACHE_HOME").value_or("~/.cache");
    const YamlNode& folder = node["image-folder"];
    ContainerSettings container{
        .runtime = node.kind == YamlNode::Kind::map ? node["runtime"].text : node.text,
        .command = node["command"].texts(),
        .options = node["options"].texts(),
        .image_folder = path_of(folder.present() ? folder.text : cache + "/infersweep/images"),
        .only_on_nodes = node["only-on-nodes"].boolean().value_or(false)};
    if (container.command.empty()) {
      container.command = {container.runtime == "pyxis" ? "enroot" : container.runtime};
    }
    container.command.front() = name_or_path(container.command.front());
    return container;
  }

  Settings read_runner(const YamlMember& member) {
    const YamlNode& node = *member.value;
    Settings settings{.entry = member.key,
                      .device = node["device"].text,
                      .gpus_per_node = count_in(node["gpus-per-node"]),
                      .cores = count_in(node["cores"]),
                      .interface = node["network"]["interface"].text,
                      .rdma_devices = node["network"]["rdma-devices"].texts()};
    if (node["program-folder"].present()) {
      settings.program_folder = path_of(node["program-folder"].text);
    }
    if (node["script"].present()) {
      settings.script = path_of(node["script"].text);
    }
    settings.script_takes = node["script-takes"].text;
    if (!settings.script_takes.empty() && settings.script.empty()) {
      problems_.add(node.line_of("script-takes"), "'script-takes' needs a 'script'");
    }
    // Even an empty one counts, or the job would run on the login node.
    if (node.find("slurm") != nullptr) {
      settings.slurm = read_slurm(node["slurm"]);
    }
    if (node["container"].present()) {
      settings.container = read_container(node["container"]);
    }
    if (settings.container && settings.container->runtime == "pyxis" && !settings.slurm) {
      problems_.add(node.line_of("container"), "Pyxis is a plugin of Slurm, so it needs 'slurm'");
    }
    add_common(node, settings);
    return settings;
  }

  fs::path folder_;
  Problems& problems_;
};

}  // namespace

SiteFile read_site_file(const fs::path& file) {
  const YamlPointer root = schema::load_checked(file, *site_shape());
  Problems problems;
  problems.enter_file(file);
  SiteFile site = SiteReader(file, problems).read(*root);
  problems.throw_if_any();
  return site;
}

}  // namespace infersweep::runners
