// The input is a chat template, which renders one conversation with tools.

#include "core/utf8.hpp"
#include "fuzz/target.hpp"
#include "jinja/template.hpp"
#include "text/chat_template.hpp"
#include "text/content_parts.hpp"

namespace infersweep::fuzz {
namespace {

void take_template(std::string_view input) {
  static const jinja::Variables variables = text::read_template_variables(jinja::Value::from_json(
      R"({"add_generation_prompt": true, "bos_token": "<s>", "chat_format": "qwen3",
          "tools": [{"function": {"name": "f", "parameters": {"b": [1e21, null], "a": 1}}}],
          "messages": [{"role": "system", "content": " Stra\u00dfe\n\u4e16 "},
            {"role": "user", "content": "a, b"},
            {"role": "assistant", "content": "<think>c</think>d", "tool_calls":
              [{"id": "1", "function": {"name": "f", "arguments": {"a": 18446744073709551616}}}]},
            {"role": "tool", "tool_call_id": "1", "content": "e"}]})",
      "the conversation"));
  // Low limits let the fuzzer try more inputs, and meet each limit more often.
  const jinja::Limits limits{.steps = 100'000, .text_bytes = 100'000, .memory_bytes = mebibyte};
  try {
    const jinja::Template parsed(input, "it");
    text::loops_over_content(parsed.root());
    const std::string prompt = parsed.render(variables, {}, limits);
    expect(is_valid_utf8(prompt), "a prompt is UTF-8");
    expect(prompt.size() <= limits.text_bytes, "a prompt is within its limit");
    expect(parsed.render(variables, {}, limits) == prompt, "rendering changes no argument");
  } catch (const Error& error) {
    expect(std::string_view(error.what()).starts_with("it, line "), "an error has its line");
    throw;
  }
}

std::vector<std::string> template_seeds() {
  std::vector<std::string> seeds;
  for (const fs::path& file : list_folder(source_path("src/text/chat_formats"))) {
    seeds.push_back(read_file(file, mebibyte));
  }
  seeds.emplace_back(R"({% raw %}{{ a }}{% endraw -%} {#+ note #}
{% set text | title | indent(2, true) %}{{ '%s %r %d' % (1.5, 'é\x41', 0x1f) }}{% endset %}
{% with n = 7 // 2 ** 2 % 3 %}{{ '{} {a}'.format(n, a=text[::-1].rsplit('a', 1)) }}{% endwith %}
{% filter upper %}{{ tools | tojson(indent=1, sort_keys=true) | safe + '<' }}{% endfilter %}
{% generation %}{{ dict(b=1, a='2' | int) | dictsort | map('last') | unique | max }}{% endgeneration %}
{{ (-2.5 | abs | round, 'a b'.partition(' '), 'ab'.find('b', -1), range(*[1, 9]) | sum(**{})) }})");
  return seeds;
}

}  // namespace

Target template_target() {
  return {"template", take_template, template_seeds};
}

}  // namespace infersweep::fuzz
