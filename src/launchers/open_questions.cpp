#include "launchers/open_questions.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "launchers/trace.hpp"

namespace infersweep::launchers {
namespace {

/// Every script watches its GPUs' power, and some wait for their memory to be free. A sweep does
/// both.
bool is_monitor(const Call& call) {
  return std::ranges::any_of(call.argv, [](const std::string& word) {
    return is_among(word, {"metric", "--showmemuse"});
  });
}

class QuestionFinder {
 public:
  QuestionFinder(const Recording& recording, const fs::path& checkout, Launch& launch)
      : recording_(recording),
        trace_(trace_of_launch(recording)),
        checkout_(checkout),
        launch_(launch) {}

  void find() {
    for (const TracedCommand& command : trace_) {
      note_shell_state(command);
      note_files(command);
    }
    for (const Call& call : recording_.calls) {
      if (std::ranges::count(trace_, call.location, &TracedCommand::location) > 0) {
        note_call(call);
      }
    }
  }

 private:
  void note(const std::string& location, const std::string& text) {
    launch_.notes.insert(location + ": " + text);
  }

  void ask_of_machine(const std::string& location) {
    if (launch_.machine_question.empty()) {
      launch_.machine_question = location;
    }
  }

  void note_shell_state(const TracedCommand& command) {
    const std::string& text = command.text;
    const std::string last = text.substr(text.rfind(' ') + 1);
    if (text.starts_with("ulimit ")) {
      note(command.location,
           fmt::format("'{}' is left to the site's container or Slurm options", printable(text)));
    }
    const bool is_of_workflow = recording_.environment.contains(last) && !last.starts_with("SLURM");
    if ((text.starts_with("unset ") && last != to_lower(last) && !is_of_workflow) ||
        text.starts_with("env -u ")) {
      note(command.location,
           fmt::format("it removes {} from its variables, which a tuning cannot do",
                       text.starts_with("env") ? "some" : printable(last)));
    }
    // InferenceX's library looks for these only to install or watch its own tools.
    if ((text.starts_with("command -v ") || text.starts_with("which ")) &&
        !last.ends_with("-smi") && !is_among(last, {"git", "uv", "hf", "python", "python3"})) {
      note(
          command.location,
          fmt::format("it asks whether there is a program {}; check that the tuning has the branch "
                      "for your image",
                      printable(last)));
    }
  }

  void note_files(const TracedCommand& command) {
    const FileUse use = contains(command.text, " .") ? file_use_of(command) : FileUse::none;
    for (const std::string_view word : split(command.text, ' ')) {
      const std::string_view name = word.substr(word.starts_with("./") ? 2 : 0);
      if (use == FileUse::tests && name.size() > 2 && name[0] == '.' && name[1] != '.') {
        const std::string look =
            fmt::format("it looks for {}, which the sandbox hides", printable(name));
        note(command.location, look);
        if (is_file(checkout_ / name)) {
          launch_.add_obstacle(
              fmt::format("{}: {}, so the tuning lacks its settings", command.location, look));
        }
      }
    }
    for (const std::string& path : paths_used_by(command)) {
      if (is_scratch(recording_, path) || !looks_.try_emplace(command.location, path).second) {
        continue;
      }
      if (is_within(path, "/proc")) {
        ask_of_machine(command.location);
      }
      note(command.location,
           fmt::format("it looks at {}, which the sandbox lacks or invents; check that the tuning "
                       "has the branch for your image and machines",
                       printable(path)));
    }
  }

  void note_call(const Call& call) {
    if (is_slip(call)) {
      note(call.location,
           fmt::format("it runs the name of the variable {} as a command, which fails",
                       printable(call.argv.front())));
    }
    if (call.kind == Call::Kind::question && call.is_read && !is_monitor(call)) {
      ask_of_machine(call.location);
      note(
          call.location,
          fmt::format("it reads what '{}' prints, which the sandbox invents; check that the tuning "
                      "has the branch for your machines",
                      call.describe()));
    }
    const bool may_test_image =
        call.kind == Call::Kind::python ||
        (call.kind == Call::Kind::question && !call.argv.front().ends_with("-smi"));
    if (may_test_image && !call.is_in_own_venv && launch_.image_question.empty()) {
      launch_.image_question = call.location;
    }
    if (call.kind == Call::Kind::download && contains(join(call.argv, " "), " --revision")) {
      launch_.add_obstacle(
          fmt::format("{}: it downloads a pinned revision, with '{}', and the tuning "
                      "names only the model",
                      call.location, call.describe()));
    }
    if (call.kind == Call::Kind::set_up && is_among(call.argv.front(), {"sed", "patch", "git"})) {
      require_unguarded(call);
    }
  }

  /// An image that has the fix already would break if it got the patch again.
  void require_unguarded(const Call& patch) {
    for (const auto& [location, path] : looks_) {
      if (patch.argv.front() != "sed" || path == patch.argv.back()) {
        launch_.add_obstacle(
            fmt::format("{}: it patches the image only after a look at {}, and the tuning's set-up "
                        "would always "
                        "patch it",
                        location, printable(path)));
      }
    }
  }

  const Recording& recording_;
  std::span<const TracedCommand> trace_;
  const fs::path& checkout_;
  Launch& launch_;
  std::map<std::string, std::string> looks_;  ///< It has the first path that each line looks at.
};

}  // namespace

void add_open_questions(const Recording& recording, const fs::path& checkout, Launch& launch) {
  QuestionFinder(recording, checkout, launch).find();
}

}  // namespace infersweep::launchers
