#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace infersweep::traces {

class TraceField;

/// One block of a Mooncake trace. Its ids are renumbered from 0, in order of their first use.
struct MooncakeBlock {
  std::uint32_t id = 0;
  std::uint32_t rank = 0;  ///< It tells apart the blocks that first followed the same block.
};

struct MooncakeRequest {
  double milliseconds = 0;
  int input_tokens = 0;
  int output_tokens = 0;              ///< It is at least 1.
  std::vector<MooncakeBlock> blocks;  ///< The last may be partly used.
};

/// Reads the requests of a Mooncake trace, whose blocks are shared across the whole file.
class MooncakeReader {
 public:
  explicit MooncakeReader(int block_tokens) : block_tokens_(block_tokens) {}

  /// Throws, naming the field, for a mistake.
  MooncakeRequest read(const TraceField& object);

 private:
  MooncakeBlock make_block(const std::vector<MooncakeBlock>& earlier);

  int block_tokens_;
  std::unordered_map<std::uint64_t, MooncakeBlock> blocks_;  ///< The keys are the file's ids.
  std::vector<std::uint32_t> followers_;  ///< It counts those of each block, by its new id.
  std::uint32_t openings_ = 0;            ///< It counts the blocks that began a prompt.
};

/// Returns why a trace's timestamp cannot be milliseconds, or null.
const char* doubt_about_timestamp(double milliseconds);

/// It leaves room for Unix times.
inline constexpr double latest_timestamp = 1e13;

}  // namespace infersweep::traces
