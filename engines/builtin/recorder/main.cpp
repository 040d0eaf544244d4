// Usage: infersweep-record-steps REQUEST, where that is JSON. See recorded_steps.hpp.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "recorder/recorded_steps.hpp"

int main(int argc, char** argv) {
  using namespace infersweep;
  try {
    fmt::print(
        "{}\n",
        to_text(recorder::record_steps(JsonField::parse(argc == 2 ? argv[1] : "", "the request"))));
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
