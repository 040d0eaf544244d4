#include "eval/scoring.hpp"

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "text/regex.hpp"

namespace infersweep::eval {
namespace {

constexpr std::string_view marker = "#### ";

std::string normalised(std::string_view answer) {
  std::string text = replace_all(replace_all(answer, ",", ""), "$", "");
  if (const std::size_t at = text.rfind(marker); at != std::string::npos) {
    text.erase(0, at + marker.size());
  }
  if (text.ends_with('.')) {
    text.pop_back();
  }
  return to_lower(text);
}

Mark mark_last_match(const text::Regex& pattern, std::size_t lead, std::string_view reply,
                     std::string_view solution) {
  Mark mark{"[invalid]"};
  pattern.cut(repair_utf8(reply), [&](std::string_view piece, bool matched) {
    if (matched) {
      mark.extracted = piece.substr(lead);
    }
  });
  mark.correct = normalised(mark.extracted) == normalised(solution);
  return mark;
}

}  // namespace

Mark mark_strictly(std::string_view reply, std::string_view solution) {
  static const text::Regex pattern("#### -?[0-9.,]+");
  return mark_last_match(pattern, marker.size(), reply, solution);
}

Mark mark_flexibly(std::string_view reply, std::string_view solution) {
  static const text::Regex pattern("-?[$0-9.,]{2,}|-?[0-9]+");
  return mark_last_match(pattern, 0, reply, solution);
}

}  // namespace infersweep::eval
