#include "json/wire.hpp"

#include "support/catch.hpp"

namespace infersweep::testing::base_wire_test {
namespace {

TEST_CASE("the wire refuses a real number for a whole one, wherever it stands") {
  enum class Kind { first, second };
  CHECK(from_bytes(to_bytes(pack(1, -2))).get<std::vector<int>>() == std::vector{1, -2});
  CHECK(Wire(1).get<Kind>() == Kind::second);
  CHECK_THROWS_AS(pack(1, 6e27).get<std::vector<int>>(), std::range_error);
  CHECK_THROWS_AS(Wire(0.5).get<std::optional<std::size_t>>(), std::range_error);
  CHECK_THROWS_AS(Wire(6e27).get<Kind>(), std::range_error);
}

TEST_CASE("the wire refuses nesting that would overflow the stack") {
  const auto nested = [](std::size_t levels) { return std::string(levels, '\x91') + '\0'; };
  CHECK(to_bytes(from_bytes(nested(100))) == nested(100));
  CHECK_THROWS_AS(from_bytes(nested(1'000'000)), std::range_error);
}

}  // namespace
}  // namespace infersweep::testing::base_wire_test
