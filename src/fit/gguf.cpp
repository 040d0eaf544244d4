#include "fit/gguf.hpp"

#include <array>
#include <cstdint>
#include <fstream>
#include <map>
#include <string>

namespace infersweep::fit {
namespace {

constexpr std::uint32_t uint32_type = 4;
constexpr std::uint32_t string_type = 8;
constexpr std::uint32_t array_type = 9;

template <class Number>
Number read(std::istream& input) {
  Number number = 0;
  input.read(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

/// An array of arrays, which llama.cpp does not read either, leaves the stream failed.
void skip_values(std::istream& input, std::uint32_t type, std::uint64_t count) {
  constexpr std::array<std::uint32_t, 13> sizes = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  if (type >= sizes.size() || type == array_type) {
    input.setstate(std::ios::failbit);
  } else if (type != string_type) {
    input.seekg(static_cast<std::streamoff>(count * sizes.at(type)), std::ios::cur);
  }
  for (; type == string_type && count > 0 && input; --count) {
    input.ignore(read<std::int64_t>(input));
  }
}

}  // namespace

std::optional<int> weight_bits_of_gguf(const std::filesystem::path& file) {
  constexpr std::uint32_t magic = 0x46554747;  // "GGUF"
  constexpr std::uint64_t longest_key = 65'535;
  // The numbers are those of llama.cpp's llama_ftype.
  const std::map<std::uint32_t, int> bits = {{0, 32}, {1, 16}, {32, 16}, {7, 8},  {2, 4},  {3, 4},
                                             {14, 4}, {15, 4}, {25, 4},  {30, 4}, {38, 4}, {39, 4}};
  std::ifstream input(file, std::ios::binary);
  if (read<std::uint32_t>(input) != magic) {
    return std::nullopt;
  }
  input.ignore(sizeof(std::uint32_t) + sizeof(std::uint64_t));  // The version and the tensors.
  for (auto left = read<std::uint64_t>(input); left > 0 && input; --left) {
    std::string key(std::min(read<std::uint64_t>(input), longest_key), '\0');
    input.read(key.data(), std::ssize(key));
    const auto type = read<std::uint32_t>(input);
    if (key == "general.file_type" && type == uint32_type) {
      const auto found = bits.find(read<std::uint32_t>(input));
      return found == bits.end() ? 0 : found->second;
    }
    const auto item_type = type == array_type ? read<std::uint32_t>(input) : type;
    skip_values(input, item_type, type == array_type ? read<std::uint64_t>(input) : 1);
  }
  return std::nullopt;
}

}  // namespace infersweep::fit
