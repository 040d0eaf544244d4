#include <csignal>
#include <cstdlib>

#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include "support/skip.hpp"

// NOLINTNEXTLINE(bugprone-exception-escape): the test has then failed, as it should.
int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  setenv("RC_PARAMS", "seed=1", /*replace=*/0);
  if (Catch::Session().run(argc, argv) != 0) {
    return EXIT_FAILURE;
  }
  return infersweep::testing::any_skipped() ? infersweep::testing::exit_skipped : EXIT_SUCCESS;
}
