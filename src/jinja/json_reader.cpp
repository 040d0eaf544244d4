#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/utf8.hpp"
#include "jinja/payloads.hpp"

namespace infersweep::jinja {
namespace {

/// Builds a value from the parser's events. A tree of the library's own would round large integers.
class JsonReader final : public nlohmann::json_sax<nlohmann::json> {
 public:
  explicit JsonReader(std::string_view source) : source_(source) {}

  [[nodiscard]] const Value& result() const { return open_.front().front(); }

  bool null() override { return add(Value::none()); }
  bool boolean(bool truth) override { return add(Value::boolean(truth)); }
  bool number_integer(std::int64_t number) override { return add(Value::integer(number)); }
  bool number_unsigned(std::uint64_t number) override {
    return add(number > INT64_MAX ? big_integer(std::to_string(number))
                                  : Value::integer(static_cast<std::int64_t>(number)));
  }
  bool number_float(double number, const std::string& digits) override {
    const bool is_whole = digits.find_first_of(".eE") == std::string::npos;
    return add(is_whole ? big_integer(digits) : Value::real(number));
  }
  bool string(std::string& text) override { return add(Value::string(text)); }
  bool key(std::string& text) override { return string(text); }
  bool binary(binary_t& /*bytes*/) override { return false; }

  bool start_array(std::size_t /*size*/) override {
    constexpr std::size_t deepest = 64;
    if (open_.size() > deepest) {
      fail("{} nests more than {} levels deep", source_, deepest);
    }
    open_.emplace_back();
    return true;
  }
  bool end_array() override { return add(Value::list(close())); }

  bool start_object(std::size_t size) override { return start_array(size); }
  bool end_object() override {
    const Items flat = close();
    auto members = std::make_shared<Dict>(nullptr);
    for (std::size_t index = 0; index < flat.size(); index += 2) {
      members->set(flat[index], flat[index + 1]);
    }
    return add(make_dict(std::move(members)));
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view detail = error.what();
    fail("{} is not valid JSON: {}", source_, printable(detail.substr(detail.find("] ") + 2)));
  }

 private:
  static Value big_integer(const std::string& digits) {
    return {Kind::big_integer, std::make_shared<Text>(nullptr, digits, false)};
  }

  bool add(Value value) {
    open_.back().push_back(std::move(value));
    return true;
  }

  Items close() {
    Items items = std::move(open_.back());
    open_.pop_back();
    return items;
  }

  std::string_view source_;
  /// It has the items so far of each open array, and the keys and values of each open object.
  std::vector<Items> open_ = std::vector<Items>(1);
};

}  // namespace

Value Value::from_json(std::string_view text, std::string_view source) {
  JsonReader reader(source);
  nlohmann::json::sax_parse(text, &reader);
  return reader.result();
}

}  // namespace infersweep::jinja
