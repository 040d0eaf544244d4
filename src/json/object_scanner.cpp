#include "json/object_scanner.hpp"

#include <algorithm>
#include <cmath>

#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "json/json.hpp"

namespace infersweep {
namespace {

// NOLINTBEGIN(readability-identifier-naming,bugprone-derived-method-shadowing-base-method):
// RapidJSON calls these methods by their names.

/// The stream that RapidJSON reads. It keeps what has been read since the latest drop().
class Window : public rapidjson::MemoryStream {
 public:
  Window(const std::function<std::string_view()>& next_piece, std::size_t max_object_bytes)
      : MemoryStream("", 0), next_piece_(next_piece), max_object_bytes_(max_object_bytes) {}

  /// Hides \u escapes, so that half a surrogate pair spoils only the object that has it.
  [[nodiscard]] char Peek() const { return *src_ == 'u' && previous_ == '\\' ? 'n' : *src_; }

  char Take() {
    previous_ = *src_;
    src_ += at_end() ? 0 : 1;
    if (at_end()) {
      refill();
    }
    return previous_;
  }

  // RapidJSON writes each decoded string back to the stream, and nothing here needs it.
  static char* PutBegin() { return nullptr; }
  static void Put(char /*letter*/) {}
  static std::size_t PutEnd(char* /*begin*/) { return 1; }

  [[nodiscard]] bool at_end() const { return src_ == end_; }
  [[nodiscard]] std::string_view kept() const { return {begin_, src_}; }

  /// Forgets all that has been read but its last `bytes`, and moves `place` past it.
  void drop(ScannedObject& place, std::size_t bytes = 0) {
    const char* start = src_ - bytes;
    place.line += static_cast<int>(std::count(begin_, start, '\n'));
    place.offset += start - std::exchange(begin_, start);
  }

  [[gnu::noinline]] void refill() {
    const std::size_t size = kept().size();
    if (size > max_object_bytes_) {
      fail("this object is larger than {}", format_bytes(max_object_bytes_));
    }
    text_.erase(0, text_.size() - size).append(next_piece_());
    begin_ = text_.c_str();
    src_ = begin_ + size;
    end_ = begin_ + text_.size();
  }

 private:
  const std::function<std::string_view()>& next_piece_;
  std::size_t max_object_bytes_;
  std::string text_;
  char previous_ = 0;
};

struct Scanner : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Scanner> {
  Window& window;
  const std::function<void(const ScannedObject&)>& visit;
  ScannedObject object{.line = 1};
  int depth = 0;   ///< This counts the open brackets of the object in hand.
  int arrays = 0;  ///< This counts those around it.

  [[nodiscard]] bool Default() const { return depth > 0; }

  bool Double(double value) {
    if (!std::isfinite(value)) {
      object.constant_ends.push_back(window.kept().size());
    }
    return Default();
  }

  bool StartObject() {
    if (depth == 0) {
      window.drop(object, 1);
    }
    return enter(depth);
  }

  bool EndObject(rapidjson::SizeType /*members*/) {
    if (--depth == 0) {
      object.text = window.kept();
      visit(object);
      object.constant_ends.clear();
      window.drop(object);
    }
    return true;
  }

  bool StartArray() { return enter(depth > 0 ? depth : arrays); }
  bool EndArray(rapidjson::SizeType /*items*/) { return --(depth > 0 ? depth : arrays) >= 0; }

  static bool enter(int& level) {
    if (++level > JsonField::max_depth) {
      fail("this object nests more than {} levels deep", JsonField::max_depth);
    }
    return true;
  }
};

// NOLINTEND(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)

[[noreturn]] void reject(Scanner& scanner, rapidjson::ParseErrorCode code) {
  Window& window = scanner.window;
  const std::string text = std::string(window.kept()) + window.Peek();
  if (scanner.depth == 0) {
    window.drop(scanner.object);
  }
  if (window.at_end() && scanner.depth + scanner.arrays > 0) {
    fail("the JSON breaks off; the file may be truncated");
  }
  if (scanner.depth > 0) {
    fail("not a valid JSON object ({})",
         code == rapidjson::kParseErrorStringEscapeInvalid
             ? "A string has a wrong escape, or an unescaped control character."
             : rapidjson::GetParseError_En(code));
  }
  fail("expected {}, not '{}'",
       code == rapidjson::kParseErrorArrayMissCommaOrSquareBracket ? "',' or ']'" : "a JSON object",
       printable(text.substr(std::min(text.find_first_not_of(" \t\r\n,[]"), text.size() - 1), 1)));
}

void scan(Scanner& scanner) {
  Window& window = scanner.window;
  rapidjson::Reader reader;
  window.refill();
  for (bool is_first = true;; is_first = false) {
    // Files that were joined have byte-order marks in the middle.
    while (contains(" \t\r\n\uFEFF", std::string(1, window.Peek()))) {
      window.Take();
    }
    if (window.at_end()) {
      return is_first ? fail("the file is empty") : void();
    }
    window.drop(scanner.object);
    constexpr auto flags = rapidjson::kParseStopWhenDoneFlag | rapidjson::kParseNanAndInfFlag |
                           rapidjson::kParseInsituFlag;
    if (const rapidjson::ParseResult result = reader.Parse<flags>(window, scanner); !result) {
      reject(scanner, result.Code());
    }
  }
}

}  // namespace

void scan_json_objects(const std::function<std::string_view()>& next_piece, const std::string& name,
                       const std::function<void(const ScannedObject&)>& visit,
                       std::size_t max_object_bytes) {
  Window window(next_piece, max_object_bytes);
  Scanner scanner{.window = window, .visit = visit};
  try {
    scan(scanner);
  } catch (const Error& error) {
    fail("{}:{}: {}", name, scanner.object.line, error.what());
  }
}

}  // namespace infersweep
