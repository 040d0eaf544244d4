#include "worker/traces.hpp"

#include <sys/fsuid.h>
#include <unistd.h>

#include "core/error.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"
#include "support/skip.hpp"

namespace infersweep::testing::runners_traces_test {
namespace {

/// Moves the traces with the rights of an ordinary user, and returns the error or "".
std::string move_as_user(const sweep::TraceFolder& traces, const fs::path& destination) {
  constexpr uid_t nobody = 65'534;
  std::string complaint;
  setfsuid(nobody);
  try {
    traces.move_to(destination);
  } catch (const Error& error) {
    complaint = error.what();
  }
  setfsuid(0);
  return complaint;
}

TEST_CASE("traces that a container's root owns reach their own point, or the failure is told") {
  if (geteuid() != 0) {
    skip(Missing::root, "it acts as two users");
    return;
  }
  const TempFolder folder;
  fs::permissions(folder.path(), fs::perms::all);
  const auto write_trace = [&](const std::string& name, int mode) {
    fs::permissions(folder.write("trace/" + name, name), static_cast<fs::perms>(mode));
    fs::permissions(folder / "trace", static_cast<fs::perms>(0755));
  };
  for (const std::string point : {"first", "second"}) {
    const sweep::TraceFolder traces(folder / "trace");
    write_trace(point, 0644);
    CHECK(move_as_user(traces, folder / point).empty());
    CHECK(list_folder(folder / point) == std::vector{folder / point / point});
  }
  const sweep::TraceFolder traces(folder / "trace");
  check_contains(move_as_user(traces, folder / "third"), "wrote none");
  write_trace("private", 0600);
  check_contains(move_as_user(traces, folder / "third"), "Permission denied");
}

}  // namespace
}  // namespace infersweep::testing::runners_traces_test
