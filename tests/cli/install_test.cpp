#include "core/strings.hpp"
#include "platform/machine.hpp"
#include "workspace.hpp"

namespace infersweep::testing::cli_install_test {
namespace {

fs::path build_folder() {
  return program_folder().parent_path();
}

/// It takes the recipes, the facts of models and hardware, and the engine from that prefix.
void check_installation(const fs::path& prefix) {
  const Workspace workspace;
  const fs::path program = prefix / "bin/infersweep";
  const fs::path config = prefix / "share/infersweep/configs/quickstart-synthetic.yaml";
  const Arguments sweep = {program,       "run",  "--config-files", config,
                           "--precision", "bf16", "--conc",         "1"};
  const Finished plan = workspace.run(joined(sweep, {"--dry-run"}));
  CHECK(contains(plan.output, (prefix / "bin/infersweep-engine").string()));

  const Finished finished = workspace.run(joined(sweep, {"--rehearse", "--report", "report.html"}));
  INFO(finished.errors);
  CHECK(finished.code == 0);
  CHECK(is_file(workspace.folder / "report.html"));
  CHECK(workspace.run({program, "--version"}).output ==
        workspace.run({"infersweep", "--version"}).output);
  CHECK(is_file(prefix / "share/infersweep/configs/schema.json"));
  CHECK(is_file(prefix / "share/bash-completion/completions/infersweep-engine"));
}

}  // namespace

TEST_CASE("an installation works after it is moved") {
  const TempFolder folder;
  REQUIRE(run_to_end({"cmake", "--install", build_folder(), "--prefix", folder / "first"}).code ==
          0);
  fs::rename(folder / "first", folder / "moved here");
  check_installation(folder / "moved here");
}

TEST_CASE("the tarball works, and holds every library of its programs") {
  const TempFolder folder;
  const fs::path settings = build_folder() / "CPackConfig.cmake";
  REQUIRE(run_to_end({"cpack", "--config", settings, "-G", "TGZ", "-B", folder.path()}).code == 0);
  const char* unpack = "mkdir prefix && tar -xzf *.tar.gz -C prefix --strip-components 1";
  REQUIRE(run_to_end({"sh", "-c", unpack}, folder.path()).code == 0);
  const fs::path prefix = folder / "prefix";
  check_installation(prefix);

  const std::string path = fmt::format("{0}/others:{0}/cxx:{0}/libc", (prefix / "lib").string());
  for (const char* program : {"bin/infersweep.elf", "bin/infersweep-engine.elf"}) {
    const Finished libraries =
        run_to_end({prefix / "bin/ld.so", "--library-path", path, "--list", prefix / program});
    REQUIRE(contains(libraries.output, "libcurl"));
    for (const std::string_view line : split(libraries.output, '\n')) {
      INFO(line);
      CHECK((!contains(line, "=>") || contains(line, "=> " + prefix.string())));
    }
  }
}

}  // namespace infersweep::testing::cli_install_test
