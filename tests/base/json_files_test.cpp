#include "json/json_files.hpp"

#include <nlohmann/json.hpp>
#include <rapidcheck.h>

#include "json/object_scanner.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::base_json_files_test {
namespace {

TEST_CASE("objects are found at their lines wherever a file's pieces end") {
  CHECK(rc::check([](bool is_array, bool is_indented) {
    const auto letters =
        rc::gen::container<std::string>(rc::gen::elementOf(std::string("{}[]\\\"u\n,")));
    const auto values = *rc::gen::nonEmpty(rc::gen::container<std::vector<std::string>>(letters));
    const auto piece_bytes = *rc::gen::inRange<std::size_t>(1, 40);
    std::string text = is_array ? "[" : "";
    std::vector<std::string> expected;
    for (const std::string& value : values) {
      text += expected.empty() ? "" : (is_array ? ",\n" : "\r\n");
      const std::string object = to_text({{value, {{"inner", {1, value}}}}}, is_indented ? 1 : -1);
      expected.push_back(
          fmt::format("{} {} {}", 1 + std::ranges::count(text, '\n'), text.size(), object));
      text += object;
    }
    text += is_array ? "]" : "";

    std::string_view rest = text;
    std::vector<std::string> found;
    scan_json_objects(
        [&] {
          const std::string_view piece = rest.substr(0, piece_bytes);
          rest.remove_prefix(piece.size());
          return piece;
        },
        "text",
        [&](const ScannedObject& object) {
          found.push_back(fmt::format("{} {} {}", object.line, object.offset, object.text));
        });
    RC_ASSERT(found == expected);
  }));
}

TEST_CASE("Python's constants become null outside strings only") {
  const TempFolder folder;
  std::string found;
  for_each_json_object(
      folder.write("a.json",
                   R"([{"a": NaN, "b": [-Infinity, Infinity], "c": "NaN, "}, {"d":NaN}])"),
      "a.json", [&](std::string_view object) { found += object; });
  CHECK(found == R"({"a":null,"b":[null,null],"c":"NaN, "}{"d":null})");
}

TEST_CASE("a field gives plain text, whether it is one value or a list") {
  const JsonField root = JsonField::parse(R"({"one": "a", "list": ["b", null, 3, [4]]})", "text");
  CHECK(root["one"].plain_items() == std::vector<std::string>{"a"});
  CHECK(root["list"].plain_items() == std::vector<std::string>{"b", "3", "[4]"});
  CHECK(root["absent"].plain_items().empty());
  CHECK(root["absent"].plain().empty());
}

TEST_CASE("half a surrogate pair spoils only its own record") {
  const TempFolder folder;
  const JsonRecords records(folder.write("a.json", R"([{"a": "\ud83d cut"}, {"a": "\u00e9"}])"));
  REQUIRE(records.size() == 2);
  CHECK_THROWS(records.at(0));
  CHECK(records.at(1)["a"].string() == "\u00e9");
}

TEST_CASE("a string that never ends is refused at the limit of an object") {
  const std::string letters(1 << 20, 'a');
  bool has_begun = false;
  CHECK_THROWS_WITH(scan_json_objects(
                        [&]() -> std::string_view {
                          return std::exchange(has_begun, true) ? std::string_view(letters)
                                                                : "\n{\"a\": \"";
                        },
                        "text", [](const ScannedObject& /*object*/) {}),
                    "text:2: this object is larger than 64.0 MiB");
}

}  // namespace
}  // namespace infersweep::testing::base_json_files_test
