#include "json/json_files.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep {
namespace {

constexpr std::size_t max_object_bytes = 64 * mebibyte;

constexpr bool is_blank(char letter) {
  return letter == ' ' || letter == '\n' || letter == '\r' || letter == '\t';
}

constexpr bool is_punctuation(char letter) {
  return letter == ',' || letter == ':' || letter == '{' || letter == '[' || letter == '}' ||
         letter == ']';
}

/// The length of the start of `text` that is copied as it is, within a string or a bare value.
std::size_t plain_length(std::string_view text, bool in_string) {
  static constexpr auto ends_value = [] {
    std::array<bool, 256> table{};
    for (std::size_t code = 0; code < table.size(); ++code) {
      const auto letter = static_cast<char>(code);
      table.at(code) = is_blank(letter) || is_punctuation(letter) || letter == '"';
    }
    return table;
  }();
  const auto ends_string = [](char letter) {
    return letter == '"' || letter == '\\' || letter == '\n';
  };
  const auto ends_bare = [](unsigned char letter) { return ends_value[letter]; };
  return (in_string ? std::ranges::find_if(text, ends_string)
                    : std::ranges::find_if(text, ends_bare)) -
         text.begin();
}

/// Takes a file piece by piece.
class Splitter {
 public:
  explicit Splitter(const std::function<void(std::string_view)>& visit) : visit_(visit) {}

  /// Returns the line of the object in hand, or else of the latest letter.
  [[nodiscard]] int line() const { return object_.empty() ? line_ : object_line_; }

  /// Returns where the object in hand lies, up to the latest letter.
  [[nodiscard]] JsonExtent extent() const {
    return {object_start_, offset_ - object_start_, object_line_};
  }

  void read(std::string_view piece) {
    while (!piece.empty()) {
      if (in_string_ ? !escaped_ : depth_ > 0 && !after_blank_) {
        // The last letter is left, so that there is one to go on with.
        const std::size_t length = std::min(plain_length(piece, in_string_), piece.size() - 1);
        object_.append(piece.substr(0, length));
        piece.remove_prefix(length);
        offset_ += length;
      }
      const char letter = piece.front();
      piece.remove_prefix(1);
      ++offset_;
      line_ += letter == '\n' ? 1 : 0;
      if (in_string_) {
        read_in_string(letter);
      } else if (depth_ > 0) {
        read_in_object(letter);
      } else {
        read_between_objects(letter);
      }
    }
    if (object_.size() > max_object_bytes) {
      fail("this object is larger than {}", format_bytes(max_object_bytes));
    }
  }

  void finish() const {
    if (depth_ > 0 || arrays_ > 0) {
      fail("the JSON breaks off; the file may be truncated");
    }
    if (last_ == 0) {
      fail("the file is empty");
    }
  }

 private:
  void read_in_string(char letter) {
    object_ += letter;
    in_string_ = escaped_ || letter != '"';
    escaped_ = !escaped_ && letter == '\\';
  }

  void read_in_object(char letter) {
    if (is_blank(letter)) {
      after_blank_ = true;
      return;
    }
    if (is_punctuation(letter)) {
      replace_constant();
      read_bracket(letter);
      return;
    }
    if (after_blank_ && !is_punctuation(object_.back())) {
      object_ += ' ';  // "1 2" must not become 12.
    }
    after_blank_ = false;
    object_ += letter;
    in_string_ = letter == '"';
  }

  void replace_constant() {
    if (object_.back() != 'N' && object_.back() != 'y') {
      return;
    }
    for (const std::string_view constant : {"NaN", "-Infinity", "Infinity"}) {
      if (object_.ends_with(constant)) {
        object_.replace(object_.size() - constant.size(), constant.size(), "null");
      }
    }
  }

  void read_bracket(char letter) {
    object_ += letter;
    depth_ += letter == '{' || letter == '[' ? 1 : 0;
    depth_ -= letter == '}' || letter == ']' ? 1 : 0;
    if (depth_ > JsonField::max_depth) {
      fail("this object nests more than {} levels deep", JsonField::max_depth);
    }
    if (depth_ == 0) {
      visit_(object_);
      object_.clear();
      last_ = '}';
    }
  }

  void read_between_objects(char letter) {
    // Files that were joined have byte-order marks in the middle.
    if (is_blank(letter) || (arrays_ == 0 && contains("\xEF\xBB\xBF", {&letter, 1}))) {
      return;
    }
    const bool after_value = last_ == '}' || last_ == ']';
    const bool value_may_start = arrays_ == 0 || !after_value;
    if (letter == '{' && value_may_start) {
      object_line_ = line_;
      object_start_ = offset_ - 1;
      read_bracket(letter);
    } else if (letter == '[' && value_may_start) {
      ++arrays_;
    } else if (letter == ']' && arrays_ > 0 && last_ != ',') {
      --arrays_;
    } else if (letter != ',' || arrays_ == 0 || !after_value) {
      fail("expected {}, not '{}'", value_may_start ? "a JSON object" : "',' or ']'",
           printable({&letter, 1}));
    }
    last_ = letter;
  }

  const std::function<void(std::string_view)>& visit_;
  std::string object_;
  std::size_t offset_ = 0;
  std::size_t object_start_ = 0;
  int line_ = 1;
  int object_line_ = 1;
  int depth_ = 0;            ///< Within the object.
  std::int64_t arrays_ = 0;  ///< Around it.
  char last_ = 0;            ///< This is the last punctuation mark outside objects.
  bool in_string_ = false;
  bool escaped_ = false;
  bool after_blank_ = false;
};

void read_pieces(const File& file, Splitter& splitter) {
  const std::uint64_t size = file.size();
  std::string piece;
  for (std::uint64_t offset = 0; offset < size; offset += piece.size()) {
    piece.resize(std::min<std::uint64_t>(size - offset, mebibyte));
    file.read_at(offset, piece.data(), piece.size());
    if (offset == 0 && (piece.starts_with("PK") || piece.starts_with("\x1f\x8b"))) {
      fail("the file is compressed; unpack it first");
    }
    if (offset == 0 && is_utf16(piece)) {
      splitter.read(read_json_text(file.path()));
      return;
    }
    splitter.read(piece);
  }
}

std::string read_whole(const fs::path& path) {
  try {
    return decode_text_file(read_file(path, JsonRecords::max_bytes));
  } catch (const std::bad_alloc&) {
    fail("{} does not fit in the memory that this process may use", path.string());
  }
}

}  // namespace

JsonRecords::JsonRecords(const fs::path& path) : name_(path.string()), text_(read_whole(path)) {
  records_ = trim(text_).empty() ? records_ : find_json_objects(text_, name_);
  if (records_.empty()) {
    fail("{} holds no JSON object", name_);
  }
}

std::string_view JsonRecords::text_at(std::size_t index) const {
  const JsonExtent& record = records_.at(index);
  return std::string_view(text_).substr(record.start, record.size);
}

JsonField JsonRecords::at(std::size_t index) const {
  return JsonField::parse(text_at(index), fmt::format("{}:{}", name_, records_.at(index).line));
}

std::uint64_t JsonRecords::fingerprint() const {
  std::uint64_t hash = 0;
  for (const JsonExtent& record : records_) {
    hash =
        random_bits(hash, stable_hash(std::string_view(text_).substr(record.start, record.size)));
  }
  return hash;
}

std::vector<JsonExtent> find_json_objects(std::string_view text, const std::string& name) {
  std::vector<JsonExtent> extents;
  std::function<void(std::string_view)> note;
  Splitter splitter(note);
  note = [&](std::string_view /*object*/) { extents.push_back(splitter.extent()); };
  try {
    for (std::size_t offset = 0; offset < text.size(); offset += mebibyte) {
      splitter.read(text.substr(offset, mebibyte));
    }
    splitter.finish();
  } catch (const Error& error) {
    fail("{}:{}: {}", name, splitter.line(), error.what());
  }
  return extents;
}

void for_each_json_object(const fs::path& path, const std::string& name,
                          const std::function<void(std::string_view)>& visit) {
  const File file(path, File::Mode::read);
  Splitter splitter(visit);
  try {
    read_pieces(file, splitter);
    splitter.finish();
  } catch (const Error& error) {
    fail("{}:{}: {}", name, splitter.line(), error.what());
  }
}

}  // namespace infersweep
