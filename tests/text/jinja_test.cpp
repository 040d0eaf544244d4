#include "jinja/template.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"
#include "text/chat_template.hpp"

namespace infersweep::testing::text_jinja_test {
namespace {

std::string render(const std::string& source, const jinja::Limits& limits = {}) {
  return jinja::Template(source, "t").render({}, {}, limits);
}

std::string failure_of(const std::string& source, const jinja::Limits& limits = {}) {
  return error_of([&] { render(source, limits); });
}

std::string repeated(std::string_view text, int count) {
  return replace_all(std::string(count, 'x'), "x", text);
}

TEST_CASE("random templates give Jinja's text, or fail where it fails") {
  const JsonField file = expected("random-templates");
  const jinja::Variables variables = text::read_template_variables(
      jinja::Value::from_json(file.document_text(), "the fixture")["variables"]);
  std::size_t refused = 0;
  for (const JsonField& sample : file["cases"].items()) {
    std::optional<std::string> text;
    const std::string problem = error_of(
        [&] { text = jinja::Template(sample["source"].string(), "t").render(variables, {}); });
    INFO(sample.text() << "\n" << problem);
    if (!sample["text"].present()) {
      CHECK_FALSE(text);
    } else if (contains(problem, "not supported")) {
      ++refused;
    } else {
      CHECK(text.value_or(problem) == sample["text"].string());
    }
  }
  REQUIRE(file["cases"].size() > 1400);
  CHECK(refused < file["cases"].size() / 100);
}

TEST_CASE("what a template may not use is refused by name, with its line") {
  for (const auto& [source, problem] :
       {std::pair("{% include '/etc/hostname' %}", "the tag 'include' is not supported"),
        {"{% import 'a' as b %}", "the tag 'import' is not supported"},
        {"{% extends 'a' %}", "the tag 'extends' is not supported"},
        {"{% call f() %}{% endcall %}", "the tag 'call' is not supported"},
        {"{% for a in b recursive %}{% endfor %}", "'recursive' loops are not supported"},
        {"{{ 1 | wordwrap }}", "the filter 'wordwrap' is not supported"},
        {"{{ 1 is escaped }}", "the test 'escaped' is not supported"},
        {"{{ 'a'.zfill(3) }}", "the method 'zfill' is not supported"},
        {"{{ lipsum() }}", "the function 'lipsum' is not supported"},
        {"{{ '%5s' % 1 }}", "the format '%5' is not supported"},
        {"{{ {(1, 2): 3} }}", "a tuple is not supported as a key"},
        {"{{ 2 ** 64 }}", "whole numbers of over 64 bits are not supported"},
        {"{{ [].append(1) }}", "a template may not change a list with 'append'"},
        {"{{ {}.update(a=1) }}", "a template may not change a dictionary with 'update'"},
        {"{{ ''.__class__.__mro__ }}", "a string has no attribute '__class__'"},
        {"{{ nothing.more }}", "'nothing' is undefined"},
        {"{{ raise_exception('Roles must alternate.') }}", "Roles must alternate."},
        {"{% break %}", "'break' is not within a loop"},
        {"{% if 1 %}", "expected 'endif', not the end of the template"},
        {"{{ 'a }}", "a string is not closed"},
        {"\xff", "the text is not valid UTF-8"}}) {
    check_contains(failure_of(std::string("a\n{# b\r\n#}") + source),
                   std::string("t, line 3: ") + problem);
  }
  CHECK(render("{% if false %}{{ 1 | wordwrap }}{% endif %}a") == "a");
}

TEST_CASE("a template that loops, recurses or grows without end meets a limit") {
  const jinja::Limits limits{
      .steps = 1'000'000, .text_bytes = mebibyte, .memory_bytes = 8 * mebibyte};
  const auto in_loop = [](std::string_view first, std::string_view next) {
    return fmt::format(
        "{{% set n = namespace(a={}) %}}{{% for i in range(10000) %}}{{% set n.a = {} %}}"
        "{{% endfor %}}",
        first, next);
  };
  for (const auto& [source, problem] : std::vector<std::pair<std::string, std::string>>{
           {"{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
            "takes more than 1000000 steps"},
           {in_loop("[]", "[n.a, n.a] if i < 99 else n.a == n.a"), "more than 1000000 steps"},
           {"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recurses more than 1000 levels"},
           {in_loop("'a'", "n.a ~ n.a"), "writes a text of more than 1"},
           {"{{ 'ab' * 2 ** 62 }}", "writes a text of more than 1"},
           {"{% for a in range(9999) %}{{ 'a' * 999 }}{% endfor %}", "more than 1"},
           {"{{ [1] | tojson(indent=2 ** 40) }}", "writes a text of more than 1"},
           {"{{ [1, 2] * 2 ** 62 }}", "needs more than 8"},
           {in_loop("[1]", "n.a + n.a"), "needs more than 8"},
           {in_loop("[]", "[n.a]"), "a value nests more than 200 levels"},
           {"{{ range(100001) }}", "at most 100000 items"},
           {"{{ " + repeated("(", 100'000), "nests more than 200 levels"},
           {"{{ " + repeated("not ", 100'000), "nests more than 200 levels"},
           {"{{ 1" + repeated(" + 1", 100'000), "nests more than 200 levels"},
           {repeated("{% if 1 %}", 100'000), "nests more than 200 levels"}}) {
    INFO(source.substr(0, 200));
    const std::string failure = failure_of("\n" + source, limits);
    check_contains(failure, "t, line 2: ");
    check_contains(failure, problem);
  }
  // Memory that a template has let go of does not count, and nor does a namespace within itself.
  CHECK(render(in_loop("''", "n.a ~ 'a'") + "{{ n.a | length }}{% set n.a = n %}",
               {.memory_bytes = mebibyte}) == "10000");
}

TEST_CASE("JSON keeps the order of its keys and the digits of its numbers, as in Python") {
  const jinja::Value value = jinja::Value::from_json(
      R"({"z":1,"a":[1.0,1E2,-123456789012345678901,18446744073709551615],"z":"\u00e9"})", "it");
  CHECK(jinja::Template("{{ value | tojson }}", "t").render({{"value", value}}, {}) ==
        R"({"z": "é", "a": [1.0, 100.0, -123456789012345678901, 18446744073709551615]})");
  check_contains(error_of([] { jinja::Value::from_json(repeated("[", 100'000), "it"); }),
                 "it nests more than 64 levels");
}

}  // namespace
}  // namespace infersweep::testing::text_jinja_test
