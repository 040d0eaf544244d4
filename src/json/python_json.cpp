#include "json/python_json.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace infersweep {
namespace {

bool needs_no_escape(char letter) {
  return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
}

class Writer {
 public:
  Writer(int indent, int indented_levels)
      : indent_(indent), indented_levels_(indent < 0 ? 0 : indented_levels) {}

  std::string take() { return std::move(text_); }

  void write(const Json& value) {
    if (value.is_structured()) {
      write_collection(value);
    } else if (value.is_string()) {
      write_string(value.get_ref<const std::string&>());
    } else if (value.is_number_float() && std::isfinite(value.get<double>())) {
      const std::string digits = fmt::format("{}", value.get<double>());
      text_ += digits;
      text_ += digits.find_first_of(".e") == std::string::npos ? ".0" : "";
    } else {
      text_ += value.dump();
    }
  }

 private:
  void write_string(const std::string& text) {
    if (std::ranges::all_of(text, needs_no_escape)) {
      text_.append("\"").append(text).append("\"");
    } else {
      text_ += Json(text).dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
    }
  }

  void write_collection(const Json& collection) {
    text_ += collection.is_object() ? '{' : '[';
    const bool is_indented = depth_++ < indented_levels_;
    for (auto item = collection.begin(); item != collection.end(); ++item) {
      if (item != collection.begin()) {
        text_ += is_indented ? "," : ", ";
      }
      if (is_indented) {
        break_line();
      }
      if (collection.is_object()) {
        write_string(item.key());
        text_ += ": ";
      }
      write(*item);
    }
    --depth_;
    if (is_indented && !collection.empty()) {
      break_line();
    }
    text_ += collection.is_object() ? '}' : ']';
  }

  void break_line() { text_.append("\n").append(static_cast<std::size_t>(depth_) * indent_, ' '); }

  int indent_;
  int indented_levels_;
  int depth_ = 0;
  std::string text_;
};

}  // namespace

std::string to_python_text(const Json& value, int indent, int indented_levels) {
  Writer writer(indent, indented_levels);
  writer.write(value);
  return writer.take();
}

}  // namespace infersweep
