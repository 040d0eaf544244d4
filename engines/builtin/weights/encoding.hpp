#pragma once

// These are the ways in which checkpoints store a matrix.

#include "kernels/views.hpp"

namespace infersweep::weights {

enum class ScaleGrid {
  tensor,
  row,
  block,  ///< A block has fp8_block rows and as many columns.
  group,  ///< A group has one row and Encoding::group_columns() columns.
  mx,     ///< A group has one row and mx_group columns of FP8, and its scale is a power of two.
};

inline constexpr int fp8_block = 128;
inline constexpr int mx_group = 32;

/// Its tensors are named by adding these endings to the name that the plain matrix would have. An
/// ending that starts with a dot takes the place of ".weight".
struct Encoding {
  const char* name;
  kernels::WeightFormat format;
  const char* codes = "";
  const char* scales = "_scale";
  ScaleGrid grid = ScaleGrid::group;
  const char* global_scale = nullptr;
  bool global_divides = false;
  bool codes_in_groups = false;        ///< The last dimension is split into [groups, bytes of one].
  const char* other_scales = nullptr;  ///< Some writers use this ending in place of `scales`.
  int joined_groups = 1;  ///< One stored scale serves this many of the kernels' groups.

  [[nodiscard]] constexpr int group_columns() const { return joined_groups * scale_group(format); }
};

namespace encodings {

using kernels::WeightFormat;

inline constexpr Encoding plain{"bf16", WeightFormat::bf16};

inline constexpr Encoding fp8_tensor{
    .name = "fp8 per tensor", .format = WeightFormat::fp8, .grid = ScaleGrid::tensor};
inline constexpr Encoding fp8_channel{
    .name = "fp8 per channel", .format = WeightFormat::fp8, .grid = ScaleGrid::row};
inline constexpr Encoding fp8_blocks{
    .name = "fp8 per block", .format = WeightFormat::fp8, .grid = ScaleGrid::block};

/// Its scales multiply, despite their name.
inline constexpr Encoding fp8_blocks_deepseek{.name = "fp8 per block",
                                              .format = WeightFormat::fp8,
                                              .scales = "_scale_inv",
                                              .grid = ScaleGrid::block};

inline constexpr Encoding fp8_blocks_deepseek_v4{.name = "fp8 per block",
                                                 .format = WeightFormat::fp8,
                                                 .scales = ".scale",
                                                 .grid = ScaleGrid::block};

inline constexpr Encoding mxfp8{.name = "mxfp8",
                                .format = WeightFormat::fp8,
                                .scales = "_scale_inv",
                                .grid = ScaleGrid::mx,
                                .other_scales = "_scale"};

inline constexpr Encoding nvfp4_modelopt{
    .name = "nvfp4", .format = WeightFormat::nvfp4, .global_scale = "_scale_2"};
inline constexpr Encoding nvfp4_compressed{.name = "nvfp4",
                                           .format = WeightFormat::nvfp4,
                                           .codes = "_packed",
                                           .global_scale = "_global_scale",
                                           .global_divides = true};

inline constexpr Encoding mxfp4_quark{.name = "mxfp4", .format = WeightFormat::mxfp4};
inline constexpr Encoding mxfp4_deepseek_v4{
    .name = "mxfp4", .format = WeightFormat::mxfp4, .scales = ".scale"};
inline constexpr Encoding mxfp4_compressed{
    .name = "mxfp4", .format = WeightFormat::mxfp4, .codes = "_packed"};
inline constexpr Encoding mxfp4_gpt_oss{.name = "mxfp4",
                                        .format = WeightFormat::mxfp4,
                                        .codes = "_blocks",
                                        .scales = "_scales",
                                        .codes_in_groups = true};

/// These have groups of 32 columns, as Kimi's checkpoints do, of 64 and of 128.
inline constexpr Encoding int4_compressed[] = {
    {.name = "int4", .format = WeightFormat::int4, .codes = "_packed"},
    {.name = "int4", .format = WeightFormat::int4, .codes = "_packed", .joined_groups = 2},
    {.name = "int4", .format = WeightFormat::int4, .codes = "_packed", .joined_groups = 4}};

}  // namespace encodings
}  // namespace infersweep::weights
