#include <limits>

#include "cases/op_cases.hpp"
#include "cpu/cpu_device.hpp"
#include "cpu/paths.hpp"
#include "modelled_avx512.hpp"
#include "reference/reference_device.hpp"
#include "support/catch.hpp"

namespace infersweep::testing::kernels_ops_test {
namespace {

using namespace kernels;

void check_all_cases(const std::vector<cpu::KernelSet>& paths) {
  for (const cpu::KernelSet& path : paths) {
    const auto reference = reference::make_device(cpu::make_device(1, path)->info());
    for (const cases::OpCase& op_case : cases::all_cases()) {
      INFO(op_case.name << " on " << path.name);
      const std::vector<float> actual = op_case.run(*cpu::make_device(1, path));
      CHECK(cases::largest_error(op_case.run(*reference), actual) <= op_case.tolerance);
      const bool threads_change_nothing = op_case.run(*cpu::make_device(3, path)) == actual;
      CHECK(threads_change_nothing);
    }
  }
}

TEST_CASE("every op matches the scalar reference on every path of this processor") {
  check_all_cases(cpu::usable_paths());
}

TEST_CASE("every op matches the scalar reference on modelled AVX-512 instructions") {
  check_all_cases({modelled_avx512_kernels()});
}

TEST_CASE("the error measure notices a wrong value and a wrong size") {
  const std::vector<float> expected = {1, -2, 3};
  CHECK(cases::largest_error(expected, expected) == 0);
  CHECK(cases::largest_error(expected, {1, -2, 3.1F}) > cases::bf16_tolerance);
  CHECK(cases::largest_error(expected, {1, -2}) > 1);
  CHECK(cases::largest_error(expected, {1, std::numeric_limits<float>::quiet_NaN(), 3}) > 1);
}

}  // namespace
}  // namespace infersweep::testing::kernels_ops_test
