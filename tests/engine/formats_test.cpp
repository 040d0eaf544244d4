// Our decoding and quantising of FP8, FP4 and INT4, against that of the formats' own libraries.

#include <cmath>
#include <set>

#include "kernels/minifloats.hpp"
#include "model/tensor_table.hpp"
#include "reference/reference_device.hpp"
#include "support/catch.hpp"
#include "support/parity.hpp"
#include "weights/safetensors.hpp"

namespace infersweep::testing::engine_formats_test {
namespace {

using kernels::WeightFormat;

/// Three factors may be multiplied in either order.
constexpr float two_roundings = 0x1p-22F;

weights::SafetensorsFile expected_tensors(const std::string& name) {
  return weights::SafetensorsFile(fixture("expected") / (name + ".safetensors"));
}

std::vector<float> read_whole(const weights::SafetensorsFile& file, const std::string& name) {
  const weights::StoredTensor& tensor = file.tensors().at(name);
  std::size_t count = 1;
  for (const std::int64_t extent : tensor.shape) {
    count *= extent;
  }
  std::vector<float> values(count);
  file.read(tensor, 0, std::span(values));
  return values;
}

std::vector<float> decode_whole(const kernels::CodedRows& coded) {
  const std::size_t columns = coded.columns();
  std::vector<float> values(columns * coded.count());
  for (int row = 0; row < coded.count(); ++row) {
    coded.decode(row, &values[row * columns]);
  }
  return values;
}

void check_matrix(const weights::StoredMatrix& matrix, weights::TensorSource& checkpoint,
                  std::span<const float> stack) {
  INFO(matrix.name << " in " << matrix.encoding->name);
  const std::vector<float> ours =
      decode_whole(matrix.read_coded(checkpoint, {matrix.rows}, 0, matrix.rows));
  REQUIRE(stack.size() == ours.size() * std::max(matrix.stacked, 1));
  const std::span<const float> theirs = stack.subspan(matrix.index * ours.size(), ours.size());
  const float allowed = matrix.encoding->format == WeightFormat::nvfp4 ? two_roundings : 0;
  // Joining MXFP8's groups may round the least weights, and no others.
  const float largest =
      matrix.encoding == &weights::encodings::mxfp8
          ? std::abs(std::ranges::max(theirs, {}, [](float value) { return std::abs(value); }))
          : 0;
  CHECK(std::ranges::equal(ours, theirs, [&](float our, float their) {
    const float lost = std::abs(their) < largest / 14'000 ? largest / 200'000 : 0;
    return std::abs(our - their) <= allowed * std::abs(their) + lost;
  }));
}

/// Returns the encodings that it compared.
std::set<const weights::Encoding*> check_decoding(const std::string& name) {
  INFO(name);
  text::ModelSource source(fixture(name), "", {}, {});
  const auto checkpoint = weights::open_checkpoint(source);
  const auto device = kernels::reference::make_device();
  kernels::Arena sizer;
  const model::TensorTable table =
      model::make_tensor_table(model::load_config(source), {}, *device, sizer, checkpoint.get());

  const weights::SafetensorsFile decoded = expected_tensors(name + "-weights");
  std::set<std::string> compared;
  std::set<const weights::Encoding*> encodings;
  for (const model::MatrixEntry& entry : table.matrices) {
    for (const model::MatrixPart& part : entry.parts) {
      if (decoded.tensors().contains(part.matrix.name)) {
        REQUIRE(entry.weight.shape.format == part.matrix.encoding->format);
        check_matrix(part.matrix, *checkpoint, read_whole(decoded, part.matrix.name));
        compared.insert(part.matrix.name);
        encodings.insert(part.matrix.encoding);
      }
    }
  }
  CHECK(compared.size() == decoded.tensors().size());
  return encodings;
}

TEST_CASE("each format stays packed and decodes as its own library does") {
  std::set<const weights::Encoding*> seen;
  for (const char* name : quantised_families) {
    seen.merge(check_decoding(name));
  }
  for (const char* name : quantised_llamas) {
    seen.merge(check_decoding(name));
  }
  using namespace weights::encodings;
  CHECK(seen == std::set{&fp8_tensor, &fp8_channel, &fp8_blocks, &fp8_blocks_deepseek,
                         &nvfp4_modelopt, &nvfp4_compressed, &mxfp4_quark, &mxfp4_compressed,
                         &mxfp4_gpt_oss, &fp8_blocks_deepseek_v4, &mxfp4_deepseek_v4, &mxfp8,
                         &int4_compressed[0], &int4_compressed[1], &int4_compressed[2]});
}

TEST_CASE("every code of E4M3 and E8M0 has the value that PyTorch gives it") {
  const weights::SafetensorsFile cases = expected_tensors("quantiser");
  const std::vector<float> e4m3 = read_whole(cases, "e4m3_values");
  const std::vector<float> e8m0 = read_whole(cases, "e8m0_values");
  for (int number = 0; number < 256; ++number) {
    INFO(number);
    const auto code = static_cast<std::uint8_t>(number);
    CHECK(kernels::is_e4m3_nan(code) == std::isnan(e4m3[code]));
    CHECK((kernels::is_e4m3_nan(code) || kernels::e4m3_to_float(code) == e4m3[code]));
    CHECK((code == kernels::e8m0_nan) == std::isnan(e8m0[code]));
    // We take the least scale, which is subnormal, as zero.
    const float scale = std::isnormal(e8m0[code]) ? e8m0[code] : 0;
    CHECK((code == kernels::e8m0_nan || kernels::e8m0_to_float(code) == scale));
  }
}

TEST_CASE("values round to E4M3 as in PyTorch and to E2M1 as in compressed-tensors") {
  const weights::SafetensorsFile cases = expected_tensors("quantiser");
  std::vector<float> e4m3 = read_whole(cases, "e4m3_inputs");
  for (float& value : e4m3) {
    value = kernels::e4m3_to_float(kernels::to_e4m3(value));
  }
  CHECK(e4m3 == read_whole(cases, "e4m3_rounded"));

  std::vector<float> e2m1 = read_whole(cases, "e2m1_inputs");
  for (float& value : e2m1) {
    value = kernels::e2m1_to_float(kernels::to_e2m1(value));
  }
  CHECK(e2m1 == read_whole(cases, "e2m1_rounded"));
}

TEST_CASE("weights are quantised at load as compressed-tensors does it") {
  const WeightFormat format =
      GENERATE(WeightFormat::fp8, WeightFormat::nvfp4, WeightFormat::mxfp4, WeightFormat::int4);
  const weights::SafetensorsFile cases = expected_tensors("quantiser");
  const std::vector<float> matrix = read_whole(cases, "matrix");
  std::vector<kernels::Bf16> narrow(matrix.size());
  std::ranges::transform(matrix, narrow.begin(), kernels::to_bf16);
  const auto columns = static_cast<int>(cases.tensors().at("matrix").shape.back());
  kernels::CodedRows coded(format, static_cast<int>(matrix.size()) / columns, columns);
  for (int row = 0; row < coded.count(); ++row) {
    coded.encode(row, &narrow[static_cast<std::size_t>(row) * columns]);
  }

  const std::vector<float> ours = decode_whole(coded);
  const std::vector<float> theirs = read_whole(cases, name_of(format));
  for (std::size_t index = 0; index < matrix.size(); ++index) {
    INFO(name_of(format) << " of " << matrix[index] << " at " << index);
    // We multiply by a scale's inverse where they divide, which may tip a value that lies halfway.
    const float slack = 4 * two_roundings * std::abs(matrix[index]);
    const bool is_tie = std::abs((ours[index] + theirs[index]) / 2 - matrix[index]) <= slack;
    REQUIRE((std::abs(ours[index] - theirs[index]) <= slack || is_tie));
  }
}

}  // namespace
}  // namespace infersweep::testing::engine_formats_test
