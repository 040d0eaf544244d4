#include "runners/containers/images.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "crypto/sha256.hpp"
#include "json/json.hpp"
#include "platform/clock.hpp"
#include "platform/file_lock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/process.hpp"
#include "runners/failure.hpp"

namespace infersweep::runners {
namespace {

constexpr double question_seconds = 120;
constexpr double pull_seconds = 4 * 3600;

Captured ask(const ContainerSettings& container, const std::vector<std::string>& arguments,
             double seconds) {
  Command command{.argv = container.command};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  return capture(command, seconds, throw_if_interrupted);
}

void pull(const ContainerSettings& container, const std::string& name,
          const std::vector<std::string>& arguments) {
  const Captured pulled = ask(container, arguments, pull_seconds);
  if (pulled.succeeded()) {
    return;
  }
  constexpr std::array passing_troubles = {
      "timeout",           "timed out",       "connection reset",    "temporary failure",
      "too many requests", "toomanyrequests", "service unavailable", "bad gateway",
      "unexpected eof"};
  const std::string errors = to_lower(pulled.errors);
  throw ClassedError(
      {Failure::Class::set_up,
       fmt::format("cannot pull {}: {} {}", name, container.command.front(), pulled.describe()),
       std::ranges::any_of(passing_troubles, [&](auto words) { return contains(errors, words); })});
}

/// "" if the name does not pin one.
std::string digest_in(const std::string& name) {
  const std::size_t mark = name.find("@sha256:");
  return mark == std::string::npos ? "" : name.substr(mark + 1);
}

/// Docker's rule: "nvcr.io/nvidia/pytorch" does, and "vllm/vllm-openai" does not.
bool names_registry(const std::string& name) {
  const std::string first = name.substr(0, name.find('/'));
  return first != name && (first == "localhost" || first.find_first_of(".:") != std::string::npos);
}

std::optional<Image> inspect(const ContainerSettings& container, const std::string& name) {
  const Captured answer = ask(container, {"image", "inspect", name}, question_seconds);
  if (!answer.succeeded()) {
    return std::nullopt;
  }
  const JsonField image = JsonField::parse(answer.output, "the image's description").at(0);
  const std::string& id = image["Id"].string();
  std::string digest = digest_in(name);
  if (digest.empty() && image["RepoDigests"].size() > 0) {
    digest = digest_in(image["RepoDigests"].at(0).string());
  }
  if (digest.empty()) {
    digest = contains(id, ":") ? id : "sha256:" + id;
  }
  const JsonField variables = image["Config"]["Env"];
  return Image{
      id, digest,
      variables.is_array() && std::ranges::any_of(variables.items(), [](const JsonField& entry) {
        return entry.string().starts_with("BASH_ENV=");
      })};
}

Image fetch_into_store(const ContainerSettings& container, const std::string& name) {
  if (const std::optional<Image> present = inspect(container, name)) {
    return *present;
  }
  // Podman has no default registry, and asks or refuses.
  const bool is_short = container.runtime == "podman" && !names_registry(name);
  const std::string full_name = is_short ? "docker.io/" + name : name;
  pull(container, name, {"pull", full_name});
  if (const std::optional<Image> pulled = inspect(container, full_name)) {
    return *pulled;
  }
  fail("{} pulled {}, and then did not have it", container.runtime, name);
}

FileLock wait_for_lock(const fs::path& path) {
  const double deadline = monotonic_seconds() + pull_seconds;
  while (monotonic_seconds() < deadline) {
    if (std::optional<FileLock> lock = FileLock::try_to_take(path)) {
      return std::move(*lock);
    }
    throw_if_interrupted();
    sleep_seconds(0.2);
  }
  fail("another job has held {} for {}", path.string(), format_duration(pull_seconds));
}

std::string file_name_for(const std::string& text) {
  return fmt::format("{}-{:08x}", safe_file_name(text), stable_hash(text) >> 32U);
}

/// Remembered, since reading an image of 20 GB takes a minute of an allocation.
std::string digest_of_file(const fs::path& file, const fs::path& folder) {
  const fs::path note =
      folder / (file_name_for(fmt::format("{} {} {}", file.string(), fs::file_size(file),
                                          fs::last_write_time(file).time_since_epoch().count())) +
                ".sha256");
  if (!is_file(note)) {
    make_folder(folder);
    write_file(note, "sha256:" + sha256_of(file));
  }
  return read_file(note, kibibyte);
}

/// "host:5000/image" of "host:5000/image:tag@sha256:..."
std::string repository_of(const std::string& name) {
  return name.substr(0, name.find_first_of(":@", name.find_last_of("/#") + 1));
}

std::string source_of(const ContainerSettings& container, std::string name) {
  constexpr std::string_view scheme = "docker://";
  if (name.starts_with(scheme)) {
    name.erase(0, scheme.size());
  } else if (contains(name, "://") || contains(name, "-archive:")) {
    return name;
  }
  const bool is_enroot = container.runtime == "pyxis";
  if (is_enroot && names_registry(name)) {
    name[name.find('/')] = '#';
  }
  // Apptainer refuses a tag beside a digest. Enroot before 4.0 takes "NAME@sha256:HEX" for a user
  // and an image, but every version passes "sha256:HEX" on to the registry if it stands as the tag.
  if (const std::string digest = digest_in(name); !digest.empty()) {
    name = fmt::format("{}{}{}", repository_of(name), is_enroot ? ':' : '@', digest);
  }
  return std::string(scheme) + name;
}

bool may_have_start_up_file(const ContainerSettings& container, const fs::path& file) {
  // Enroot cannot be asked, but it runs no image that lacks a shell.
  return container.runtime == "pyxis" ||
         contains(ask(container, {"inspect", "--environment", file}, question_seconds).output,
                  "BASH_ENV=");
}

fs::path fetch_file(const ContainerSettings& container, const std::string& name) {
  const bool is_pyxis = container.runtime == "pyxis";
  const fs::path stem = fs::path(container.image_folder) / file_name_for(name);
  fs::path file = stem.string() + (is_pyxis ? ".sqsh" : ".sif");
  if (is_file(file)) {
    return file;
  }
  make_folder(container.image_folder);
  const FileLock lock = wait_for_lock(stem.string() + ".lock");
  if (!is_file(file)) {
    const std::string partial = stem.string() + ".partial";
    const std::string source = source_of(container, name);
    fs::remove(partial);
    pull(container, name,
         is_pyxis ? std::vector<std::string>{"import", "--output", partial, source}
                  : std::vector<std::string>{"pull", partial, source});
    fs::rename(partial, file);
  }
  return file;
}

}  // namespace

Image fetch_image(const ContainerSettings& container, const std::string& name) {
  if (name.starts_with('-')) {
    fail("'{}' is no image's name", printable(name));
  }
  const bool is_path = name.starts_with('/');
  const std::string plain = is_path ? name : replace_all(name, "#", "/");
  if (container.detaches()) {
    return fetch_into_store(container, plain);
  }
  if (is_path && !is_file(name)) {
    fail("there is no image file {}", name);
  }
  const fs::path file = is_path ? fs::path(name) : fetch_file(container, plain);
  const std::string pinned = digest_in(name);
  return {file, pinned.empty() ? digest_of_file(file, container.image_folder) : pinned,
          may_have_start_up_file(container, file)};
}

void check_runtime(const ContainerSettings& container, bool will_run_here) {
  if (container.runtime == "pyxis") {
    if (!contains(capture({.argv = {"srun", "--help"}}, question_seconds).output,
                  "--container-image")) {
      fail("this Slurm has no Pyxis: srun does not know --container-image");
    }
  } else if (!container.only_on_nodes && !is_program(container.command.front())) {
    fail("the container runtime '{}' is not installed{}", container.command.front(),
         will_run_here ? "" : " here; if the nodes have it, set 'only-on-nodes: true'");
  } else if (will_run_here && container.runtime == "docker") {
    if (const Captured answer = ask(container, {"version"}, question_seconds);
        !answer.succeeded()) {
      fail("Docker does not answer: it {}", answer.describe());
    }
  }
}

}  // namespace infersweep::runners
