// Dense products on cuBLASLt, or on hipBLASLt, which has the same calls. Either is loaded at run
// time, so a host without it only runs slower.

#include <array>
#include <map>
#include <optional>
#include <stdexcept>

#include "gpu/module/driver.hpp"
#include "gpu/module/library_search.hpp"
#include "gpu/module/vendor_library.hpp"

#if defined(INFERSWEEP_CUDA) && __has_include(<cublasLt.h>)
#include <cublasLt.h>
#endif

namespace infersweep::kernels::gpu::vendor {
namespace {

#define LT_NAME(call) FOR_VENDOR("cublasLt", "hipblasLt") call

constexpr const char* library_name = FOR_VENDOR("cuBLASLt", "hipBLASLt");

// Debian has no header for hipBLASLt, and a CUDA toolkit may lack cuBLASLt's, so the little that we
// use is written out. AMD's numbers are those of ROCm 6 and 7.

constexpr int fp32_type = 0;
constexpr int bf16_type = 14;
constexpr int e4m3_type = 28;
constexpr int fp32_computation = FOR_VENDOR(68, 2);
constexpr int transform_of_weights = FOR_VENDOR(3, 0);
constexpr std::int32_t transposed = FOR_VENDOR(1, 112);
constexpr int most_workspace = 1;
constexpr int not_supported = FOR_VENDOR(15, 7);

// Only cuBLASLt has these. Each is that of the weights, and the next number is that of the input.
constexpr int least_alignment = 5;
constexpr int scale_pointer = 17;
constexpr int scale_mode = 31;
constexpr std::int32_t scale_for_128_values = 4;

/// It starts with the algorithm, and has room for either vendor's whole result.
struct Heuristic {
  std::uint64_t words[12];
};

#ifdef CUBLAS_VER_MAJOR
static_assert(fp32_type == CUDA_R_32F && bf16_type == CUDA_R_16BF && e4m3_type == CUDA_R_8F_E4M3 &&
              fp32_computation == CUBLAS_COMPUTE_32F &&
              transform_of_weights == CUBLASLT_MATMUL_DESC_TRANSA && transposed == CUBLAS_OP_T &&
              most_workspace == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES &&
              not_supported == CUBLAS_STATUS_NOT_SUPPORTED &&
              least_alignment == CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES &&
              scale_pointer == CUBLASLT_MATMUL_DESC_A_SCALE_POINTER &&
              sizeof(Heuristic) >= sizeof(cublasLtMatmulHeuristicResult_t));
#if CUBLAS_VER_MAJOR >= 13
static_assert(scale_mode == CUBLASLT_MATMUL_DESC_A_SCALE_MODE &&
              scale_for_128_values == CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
#endif
#endif

/// Each length of prefill chunk has plans of its own.
constexpr std::size_t most_plans = 4096;

using Handle = void*;
using Owned = std::unique_ptr<void, int (*)(Handle)>;

template <class... Parameters>
struct LtCall {
  LtCall(const SharedLibrary& library, const char* symbol)
      : name(symbol), unchecked(library.require<int (*)(Parameters...)>(symbol)) {}

  void check(int status) const {
    if (status != 0) {
      throw std::runtime_error(std::string(name) + " gave status " + std::to_string(status));
    }
  }

  void operator()(Parameters... arguments) const { check(unchecked(arguments...)); }

  const char* name;
  int (*unchecked)(Parameters...);
};

struct LtCalls {
  using Setter = LtCall<Handle, int, const void*, std::size_t>;

  SharedLibrary library;

  LtCall<Handle*> create{library, LT_NAME("Create")};
  LtCall<Handle> destroy{library, LT_NAME("Destroy")};
  LtCall<Handle*, int, int> create_operation{library, LT_NAME("MatmulDescCreate")};
  Setter set_operation{library, LT_NAME("MatmulDescSetAttribute")};
  LtCall<Handle> destroy_operation{library, LT_NAME("MatmulDescDestroy")};
  LtCall<Handle*, int, std::uint64_t, std::uint64_t, std::int64_t> create_layout{
      library, LT_NAME("MatrixLayoutCreate")};
  LtCall<Handle> destroy_layout{library, LT_NAME("MatrixLayoutDestroy")};
  LtCall<Handle*> create_preference{library, LT_NAME("MatmulPreferenceCreate")};
  Setter set_preference{library, LT_NAME("MatmulPreferenceSetAttribute")};
  LtCall<Handle> destroy_preference{library, LT_NAME("MatmulPreferenceDestroy")};
  LtCall<Handle, Handle, Handle, Handle, Handle, Handle, Handle, int, Heuristic*, int*> choose{
      library, LT_NAME("MatmulAlgoGetHeuristic")};
  LtCall<Handle, Handle, const float*, const void*, Handle, const void*, Handle, const float*,
         const void*, Handle, void*, Handle, const Heuristic*, void*, std::size_t, void*>
      multiply{library, LT_NAME("Matmul")};
};

/// A host with a new driver often has the toolkit before ours, in which these calls are the same.
const LtCalls& lt() {
#ifdef INFERSWEEP_CUDA
  const std::vector<std::string> files = {"libcublasLt.so.13", "libcublasLt.so.12"};
#else
  const std::vector<std::string> files = {"libhipblaslt.so.1", "libhipblaslt.so.0"};
#endif
  static const LtCalls loaded{SharedLibrary(places_of_library(files))};
  return loaded;
}

template <class Create, class... Arguments>
Owned make(const Create& create, const LtCall<Handle>& destroy, Arguments... arguments) {
  Handle handle = nullptr;
  create(&handle, arguments...);
  return {handle, destroy.unchecked};
}

template <class Value>
void set(const LtCalls::Setter& setter, const Owned& target, int attribute, const Value& value) {
  setter(target.get(), attribute, static_cast<const void*>(&value), sizeof(Value));
}

/// Returns the major, minor and patch numbers.
std::array<int, 3> lt_version() {
#ifdef INFERSWEEP_CUDA
  const auto number =
      static_cast<int>(lt().library.require<std::size_t (*)()>(LT_NAME("GetVersion"))());
  return {number / 10000, number / 100 % 100, number % 100};
#else
  int number = 0;
  LtCall<Handle, int*>(lt().library, LT_NAME("GetVersion"))(make(lt().create, lt().destroy).get(),
                                                            &number);
  return {number / 100000, number / 100 % 1000, number % 100};
#endif
}

/// BLAS counts by columns, where our row-major output = input x weights^T reads as
/// output[features, rows] = weights[depth, features]^T x input[depth, rows].
struct Plan {
  Owned operation;
  Owned weights;
  Owned input;
  Owned output;
  std::optional<Heuristic> algorithm;
};

class BlasLt final : public VendorLibrary<DenseProduct> {
 public:
  explicit BlasLt(const LibraryPlace& place) : place_(place) {}

  [[nodiscard]] std::string name() const override {
    const auto [major, minor, patch] = lt_version();
    return std::string(library_name) + " " + std::to_string(major) + "." + std::to_string(minor) +
           "." + std::to_string(patch);
  }

  bool run(const DenseProduct& product) override {
    if (!handle_) {
      start();
    }
    const Plan& plan = plan_for(product);
    if (!plan.algorithm) {
      return false;
    }
    set_scales(plan, product);
    const float alpha = 1;
    const float beta = product.accumulate ? 1 : 0;
    lt().multiply(handle_.get(), plan.operation.get(), &alpha, product.weights, plan.weights.get(),
                  product.input, plan.input.get(), &beta, product.output, plan.output.get(),
                  product.output, plan.output.get(), &*plan.algorithm, place_.workspace,
                  place_.workspace_bytes, place_.stream);
    return true;
  }

 private:
  void start() {
    preference_ = make(lt().create_preference, lt().destroy_preference);
    set(lt().set_preference, preference_, most_workspace, std::uint64_t{place_.workspace_bytes});
    // cuBLASLt would otherwise assume that its four operands are aligned to 256 bytes.
    for (int operand = 0; operand < FOR_VENDOR(4, 0); ++operand) {
      set(lt().set_preference, preference_, least_alignment + operand, std::uint32_t{16});
    }
    handle_ = make(lt().create, lt().destroy);
  }

  static void set_scales(const Plan& plan, const DenseProduct& product) {
    if (product.input_scales != nullptr) {
      set(lt().set_operation, plan.operation, scale_pointer, product.weight_scales);
      set(lt().set_operation, plan.operation, scale_pointer + 1, product.input_scales);
    }
  }

  const Plan& plan_for(const DenseProduct& product) {
    const int operand_type = product.input_scales == nullptr ? bf16_type : e4m3_type;
    const int output_type = product.narrow_output ? bf16_type : fp32_type;
    const std::array shape = {product.rows,          product.features, product.depth,
                              product.output_stride, operand_type,     output_type};
    if (const auto known = plans_.find(shape); known != plans_.end()) {
      return known->second;
    }
    if (plans_.size() == most_plans) {
      plans_.clear();  // Captured graphs hold the launches, not the plans.
    }
    const auto layout = [](int type, int column_length, int columns, int stride) {
      return make(lt().create_layout, lt().destroy_layout, type, column_length, columns, stride);
    };
    Plan plan{make(lt().create_operation, lt().destroy_operation, fp32_computation, fp32_type),
              layout(operand_type, product.depth, product.features, product.depth),
              layout(operand_type, product.depth, product.rows, product.depth),
              layout(output_type, product.features, product.rows, product.output_stride),
              std::nullopt};
    set(lt().set_operation, plan.operation, transform_of_weights, transposed);
    if (operand_type == e4m3_type) {
      set(lt().set_operation, plan.operation, scale_mode, scale_for_128_values);
      set(lt().set_operation, plan.operation, scale_mode + 1, scale_for_128_values);
    }
    set_scales(plan, product);

    Heuristic best{};
    int found = 0;
    const int status = lt().choose.unchecked(
        handle_.get(), plan.operation.get(), plan.weights.get(), plan.input.get(),
        plan.output.get(), plan.output.get(), preference_.get(), 1, &best, &found);
    if (status != not_supported) {
      lt().choose.check(status);
      if (found > 0) {
        plan.algorithm = best;
      }
    }
    return plans_.emplace(shape, std::move(plan)).first->second;
  }

  LibraryPlace place_;
  Owned handle_{nullptr, lt().destroy.unchecked};
  Owned preference_{nullptr, lt().destroy_preference.unchecked};
  std::map<std::array<int, 6>, Plan> plans_;
};

}  // namespace

std::unique_ptr<VendorLibrary<DenseProduct>> open_product_library(const LibraryPlace& place) {
  return std::make_unique<BlasLt>(place);
}

/// Only Hopper's kernels take a float scale for each 128 values, which cuBLASLt 12.9 added.
bool has_fp8_products(const std::string& architecture) {
  return architecture == "sm_90" && lt_version() >= std::array{12, 9, 0};
}

}  // namespace infersweep::kernels::gpu::vendor
