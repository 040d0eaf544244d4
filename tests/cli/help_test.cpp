#include "core/strings.hpp"
#include "core/version.hpp"
#include "platform/machine.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"

namespace infersweep::testing::cli_help_test {
namespace {

/// What Bash offers for the last of these words, by way of our completion script.
Arguments completions(Arguments words) {
  const char* script = R"(source "$1"
    shift
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _infersweep
    echo "${COMPREPLY[@]}")";
  words.front() = program_folder() / words.front();
  const fs::path file = source_path("packaging/completions/infersweep.bash");
  const Finished bash = run_to_end(joined({"bash", "-c", script, "bash", file}, words));
  const std::string_view line = trim(bash.output);
  const std::vector<std::string_view> found = split(line, ' ');
  return line.empty() ? Arguments{} : Arguments(found.begin(), found.end());
}

/// `command`, and all the commands beneath it.
std::vector<Arguments> commands_from(const Arguments& command) {
  std::vector<Arguments> commands = {command};
  for (std::size_t index = 0; index < commands.size(); ++index) {
    for (const std::string& name : completions(joined(commands[index], {""}))) {
      commands.push_back(joined(commands[index], {name}));
    }
  }
  return commands;
}

}  // namespace

TEST_CASE("every command's help has an example of that command") {
  const char* program = GENERATE("infersweep", "infersweep-engine");
  const std::vector<Arguments> commands = commands_from({program});
  CHECK(commands.size() > 5);
  for (const Arguments& command : commands) {
    const Finished help = run_to_end(joined(command, {"--help"}));
    INFO(help.output);
    CHECK(help.code == 0);
    CHECK(contains(help.output, "Example:\n  " + join(command, " ")));
  }
}

TEST_CASE("Bash completes commands, flags and choices") {
  CHECK(completions({"infersweep", "co"}) == Arguments{"collect", "compare"});
  CHECK(completions({"infersweep", "ci", "co"}) == Arguments{"collect", "compare", "comment"});
  CHECK(completions({"infersweep", "run", "--name", "bench", "--reh"}) == Arguments{"--rehearse"});
  CHECK(completions({"infersweep", "results", "--format", "c"}) == Arguments{"csv"});
  CHECK(completions({"infersweep", "results", "--format", "=", "j"}) == Arguments{"json"});
  CHECK(completions({"infersweep-engine", "serve", "--device", "="}) ==
        Arguments{"cpu", "cuda", "hip"});
  // Bash then offers files.
  CHECK(completions({"infersweep", "run", "--config-files", ""}).empty());
  // These are between the engine's own processes.
  CHECK(completions({"infersweep-engine", "serve", "--rank"}).empty());
}

TEST_CASE("the version names the commit and the back ends that are there") {
  const TempFolder prefix;
  make_folder(prefix / "bin");
  make_folder(prefix / "lib/infersweep");
  const fs::path program = prefix / "bin/infersweep";
  fs::copy_file(program_folder() / "infersweep", program);
  const std::string alone = run_to_end({program, "--version"}).output;
  CHECK(alone.starts_with(fmt::format("infersweep {} (commit {}", version(), source_commit())));
  CHECK(alone.ends_with("; back ends: cpu)\n"));

  write_file(prefix / "lib/infersweep/libinfersweep-hip.so", "");
  CHECK(run_to_end({program, "--version"}).output.ends_with("; back ends: cpu, hip)\n"));
}

}  // namespace infersweep::testing::cli_help_test
