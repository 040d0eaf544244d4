// Large products on cuBLASLt, which uses matrix instructions that our tiles do not (wgmma on
// Hopper, tcgen05 on Blackwell). It is loaded at run time, so a host without it only runs slower.

#include <array>
#include <map>
#include <optional>
#include <stdexcept>

#include <cublasLt.h>

#include "gpu/module/driver.hpp"

namespace infersweep::kernels::gpu::vendor {
namespace {

/// What NVIDIA recommends for Hopper and later.
constexpr std::size_t workspace_bytes = 32 * 1024 * 1024;

/// Each length of prefill chunk has plans of its own.
constexpr std::size_t most_plans = 4096;

void check_library(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string(call) + " gave cuBLAS status " + std::to_string(status));
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): `member` is a name being declared.
#define LIBRARY_CALL(member, symbol) \
  decltype(&(symbol)) member = library.require<decltype(&(symbol))>(#symbol)
// NOLINTEND(bugprone-macro-parentheses)

struct Calls {
  SharedLibrary library;

  LIBRARY_CALL(version, cublasLtGetVersion);
  LIBRARY_CALL(create, cublasLtCreate);
  LIBRARY_CALL(destroy, cublasLtDestroy);
  LIBRARY_CALL(create_operation, cublasLtMatmulDescCreate);
  LIBRARY_CALL(set_operation, cublasLtMatmulDescSetAttribute);
  LIBRARY_CALL(destroy_operation, cublasLtMatmulDescDestroy);
  LIBRARY_CALL(create_layout, cublasLtMatrixLayoutCreate);
  LIBRARY_CALL(destroy_layout, cublasLtMatrixLayoutDestroy);
  LIBRARY_CALL(create_preference, cublasLtMatmulPreferenceCreate);
  LIBRARY_CALL(set_preference, cublasLtMatmulPreferenceSetAttribute);
  LIBRARY_CALL(destroy_preference, cublasLtMatmulPreferenceDestroy);
  LIBRARY_CALL(choose, cublasLtMatmulAlgoGetHeuristic);
  LIBRARY_CALL(multiply, cublasLtMatmul);
};

/// A host with a new driver often has the toolkit before ours, in which these calls are the same.
SharedLibrary load_library() {
  std::vector<std::string> paths;
  for (const int major : {CUBLAS_VER_MAJOR, 13, 12}) {
    for (const char* folder : {"", INFERSWEEP_CUBLASLT "/", "/usr/local/cuda/lib64/"}) {
      paths.push_back(std::string(folder) + "libcublasLt.so." + std::to_string(major));
    }
  }
  return SharedLibrary(paths);
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cublasStatus_t (*)(Handle)>;

/// cuBLAS counts by columns, where our row-major output = input x weights^T reads as
/// output[features, rows] = weights[depth, features]^T x input[depth, rows].
struct Plan {
  Owned<cublasLtMatrixLayout_t> weights;
  Owned<cublasLtMatrixLayout_t> input;
  Owned<cublasLtMatrixLayout_t> output;
  std::optional<cublasLtMatmulAlgo_t> algorithm;
};

class CublasLt final : public MatrixLibrary {
 public:
  explicit CublasLt(Stream stream) : stream_(stream) {
    cublasLtHandle_t handle = nullptr;
    check_library(calls_.create(&handle), "cublasLtCreate");
    handle_.reset(handle);
    describe_operation();
    state_preference();
    driver().allocate(&workspace_, workspace_bytes);
  }

  CublasLt(const CublasLt&) = delete;
  CublasLt& operator=(const CublasLt&) = delete;
  ~CublasLt() override { driver().release.unchecked(workspace_); }

  [[nodiscard]] std::string name() const override {
    const std::size_t version = calls_.version();
    return "cuBLASLt " + std::to_string(version / 10000) + "." +
           std::to_string(version / 100 % 100) + "." + std::to_string(version % 100);
  }

  bool multiply(const DenseProduct& product) override {
    const Plan& plan = plan_for(product);
    if (!plan.algorithm) {
      return false;
    }
    const float alpha = 1;
    const float beta = product.accumulate ? 1 : 0;
    check_library(
        calls_.multiply(handle_.get(), operation_.get(), &alpha, product.weights,
                        plan.weights.get(), product.input, plan.input.get(), &beta, product.output,
                        plan.output.get(), product.output, plan.output.get(), &*plan.algorithm,
                        pointer_to(workspace_), workspace_bytes, stream_),
        "cublasLtMatmul");
    return true;
  }

 private:
  void describe_operation() {
    cublasLtMatmulDesc_t operation = nullptr;
    check_library(calls_.create_operation(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F),
                  "cublasLtMatmulDescCreate");
    operation_.reset(operation);
    const std::int32_t transposed = CUBLAS_OP_T;
    check_library(calls_.set_operation(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                       sizeof transposed),
                  "cublasLtMatmulDescSetAttribute");
  }

  void state_preference() {
    cublasLtMatmulPreference_t preference = nullptr;
    check_library(calls_.create_preference(&preference), "cublasLtMatmulPreferenceCreate");
    preference_.reset(preference);
    const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check_library(calls_.set_preference(preference, attribute, &value, sizeof value),
                    "cublasLtMatmulPreferenceSetAttribute");
    };
    set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace_bytes});
    // It would otherwise assume 256.
    for (const auto operand :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      set(operand, std::uint32_t{16});
    }
  }

  [[nodiscard]] Owned<cublasLtMatrixLayout_t> make_layout(cudaDataType type, int column_length,
                                                          int columns, int stride) const {
    cublasLtMatrixLayout_t layout = nullptr;
    check_library(calls_.create_layout(&layout, type, column_length, columns, stride),
                  "cublasLtMatrixLayoutCreate");
    return {layout, calls_.destroy_layout};
  }

  const Plan& plan_for(const DenseProduct& product) {
    const std::array shape = {product.rows, product.features, product.depth, product.output_stride};
    if (const auto known = plans_.find(shape); known != plans_.end()) {
      return known->second;
    }
    if (plans_.size() == most_plans) {
      plans_.clear();  // Captured graphs hold the launches, not the plans.
    }
    Plan plan{make_layout(CUDA_R_16BF, product.depth, product.features, product.depth),
              make_layout(CUDA_R_16BF, product.depth, product.rows, product.depth),
              make_layout(CUDA_R_32F, product.features, product.rows, product.output_stride),
              std::nullopt};
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const cublasStatus_t status =
        calls_.choose(handle_.get(), operation_.get(), plan.weights.get(), plan.input.get(),
                      plan.output.get(), plan.output.get(), preference_.get(), 1, &best, &found);
    if (status != CUBLAS_STATUS_NOT_SUPPORTED) {
      check_library(status, "cublasLtMatmulAlgoGetHeuristic");
      if (found > 0) {
        plan.algorithm = best.algo;
      }
    }
    return plans_.emplace(shape, std::move(plan)).first->second;
  }

  const Calls calls_{load_library()};
  Stream stream_;
  Owned<cublasLtHandle_t> handle_{nullptr, calls_.destroy};
  Owned<cublasLtMatmulDesc_t> operation_{nullptr, calls_.destroy_operation};
  Owned<cublasLtMatmulPreference_t> preference_{nullptr, calls_.destroy_preference};
  Address workspace_{};
  std::map<std::array<int, 4>, Plan> plans_;
};

}  // namespace

std::unique_ptr<MatrixLibrary> open_matrix_library(Stream stream) {
  return std::make_unique<CublasLt>(stream);
}

}  // namespace infersweep::kernels::gpu::vendor
