#include <rapidcheck.h>

#include "core/utf8.hpp"
#include "json/json.hpp"
#include "platform/files.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"

namespace infersweep::testing::base_text_test {
namespace {

TEST_CASE("UTF-8 decodes the same however it is cut") {
  CHECK(rc::check([](const std::vector<std::string>& pieces) {
    Utf8Decoder decoder;
    std::string decoded;
    for (const std::string& piece : pieces) {
      decoded += decoder.push(piece);
      RC_ASSERT(is_valid_utf8(decoded));
    }
    RC_ASSERT(decoded + decoder.finish() == repair_utf8(join(pieces, "")));
  }));
}

TEST_CASE("invalid UTF-8 is replaced as the Unicode standard recommends") {
  // The example of its table 3-8.
  CHECK(repair_utf8("a\xF1\x80\x80\xE1\x80\xC2"
                    "b\x80"
                    "c\x80\xBF"
                    "d") == "a\uFFFD\uFFFD\uFFFDb\uFFFDc\uFFFD\uFFFDd");
}

TEST_CASE("printable text cannot steer a terminal") {
  CHECK(printable("a\033[2Jb\nc") == "a [2Jb c");
  CHECK(printable("日本語", 4) == "日...");
}

TEST_CASE("removing colours loses no other text") {
  CHECK(without_colours("\033[1;31mERROR\033[0m no memory\033[m") == "ERROR no memory");
  const std::string other_codes = "\033[2Jout of memory \033 m [0m \033[3";
  CHECK(without_colours(other_codes) == other_codes);
}

TEST_CASE("a shell reads quoted words back unchanged") {
  const std::string word = "it's $(id) `id` \"a\" \\ * \n;";
  CHECK(run_to_end({"sh", "-c", "printf %s " + shell_quote(word)}).output == word);
}

TEST_CASE("a file name stays one harmless component") {
  CHECK(rc::check([](const std::string& text) {
    const std::string name = safe_file_name(text);
    RC_ASSERT(!name.empty() && name.front() != '.' && name.front() != '-' && !contains(name, "/"));
  }));
}

TEST_CASE("a wrong JSON field is named with its path") {
  const JsonField file = JsonField::parse("\xEF\xBB\xBF{\"a\": [{\"b\": \"7\"}]}", "f.json");
  check_contains(error_of([&] { return file["a"].at(0)["b"].int32(0, 9); }), "f.json: a[0].b");
}

}  // namespace
}  // namespace infersweep::testing::base_text_test
