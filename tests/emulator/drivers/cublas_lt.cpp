// cuBLASLt's product as its manual defines it, by columns: D = alpha op(A) B + beta C.

#include <cstring>

#include "emulator/drivers/gpu.hpp"

// NOLINTBEGIN(readability-identifier-naming)
namespace infersweep::emulator::stand_in {
namespace {

using kernels::Bf16;

constexpr int library_success = 0;
constexpr int library_invalid_value = 7;

constexpr int fp32_type = 0;
constexpr int bf16_type = 14;
constexpr int fp32_computation = 68;

struct Operation {
  bool transposes_a = false;
};

struct Layout {
  int type;
  std::uint64_t rows;
  std::uint64_t columns;
  std::int64_t column_stride;

  [[nodiscard]] std::size_t at(std::size_t row, std::size_t column) const {
    return row + column * column_stride;
  }
};

struct Preference {
  std::uintptr_t alignments[4] = {256, 256, 256, 256};  ///< Of A, B, C and D.
};

/// What a plan was chosen for. It is the start of cublasLtMatmulHeuristicResult_t.
using Algorithm = Preference;

template <class Action>
int call(const Action& action) {
  try {
    action();
    return library_success;
  } catch (const Refusal&) {
    return library_invalid_value;
  }
}

template <class Value>
Value read_attribute(const void* value, std::size_t bytes) {
  require(bytes == sizeof(Value));
  return *static_cast<const Value*>(value);
}

struct Product {
  Operation operation;
  float alpha;
  float beta;
  const Bf16* a;
  const Bf16* b;
  const float* c;
  float* d;
  Layout a_layout;
  Layout b_layout;
  Layout c_layout;
  Layout d_layout;

  void check(const Algorithm& algorithm) const {
    const bool flips = operation.transposes_a;
    require(a_layout.type == bf16_type && b_layout.type == bf16_type &&
            c_layout.type == fp32_type && d_layout.type == fp32_type);
    require((flips ? a_layout.columns : a_layout.rows) == d_layout.rows &&
            (flips ? a_layout.rows : a_layout.columns) == b_layout.rows &&
            b_layout.columns == d_layout.columns);
    const void* const operands[] = {a, b, c, d};
    for (int index = 0; index < 4; ++index) {
      require(reinterpret_cast<std::uintptr_t>(operands[index]) % algorithm.alignments[index] == 0);
    }
  }

  void operator()() const {
    for (std::size_t j = 0; j < d_layout.columns; ++j) {
      for (std::size_t i = 0; i < d_layout.rows; ++i) {
        float sum = 0;
        for (std::size_t k = 0; k < b_layout.rows; ++k) {
          const Bf16 left = a[operation.transposes_a ? a_layout.at(k, i) : a_layout.at(i, k)];
          sum += kernels::to_float(left) * kernels::to_float(b[b_layout.at(k, j)]);
        }
        d[d_layout.at(i, j)] = alpha * sum + (beta == 0 ? 0 : beta * c[c_layout.at(i, j)]);
      }
    }
  }
};

}  // namespace

extern "C" {

std::size_t cublasLtGetVersion() {
  return 130'102;
}

int cublasLtCreate(Gpu** handle) {
  return call([&] { *handle = &current_gpu(); });
}

int cublasLtDestroy(Gpu* /*handle*/) {
  return call(current_gpu);
}

int cublasLtMatmulDescCreate(void** operation, int computation, int scale_type) {
  return call([&] {
    require(computation == fp32_computation && scale_type == fp32_type);
    *operation = new Operation;
  });
}

int cublasLtMatmulDescSetAttribute(void* operation, int attribute, const void* value,
                                   std::size_t bytes) {
  return call([&] {
    constexpr int transform_of_a = 3;
    require(attribute == transform_of_a);
    static_cast<Operation*>(operation)->transposes_a =
        read_attribute<std::int32_t>(value, bytes) == 1;
  });
}

int cublasLtMatmulDescDestroy(void* operation) {
  return call([&] { delete static_cast<Operation*>(operation); });
}

int cublasLtMatrixLayoutCreate(void** layout, int type, std::uint64_t rows, std::uint64_t columns,
                               std::int64_t column_stride) {
  return call([&] { *layout = new Layout{type, rows, columns, column_stride}; });
}

int cublasLtMatrixLayoutDestroy(void* layout) {
  return call([&] { delete static_cast<Layout*>(layout); });
}

int cublasLtMatmulPreferenceCreate(void** preference) {
  return call([&] { *preference = new Preference; });
}

int cublasLtMatmulPreferenceSetAttribute(void* preference, int attribute, const void* value,
                                         std::size_t bytes) {
  return call([&] {
    constexpr int workspace_bytes = 1;
    constexpr int alignment_of_a = 5;
    if (attribute == workspace_bytes) {
      read_attribute<std::uint64_t>(value, bytes);
      return;
    }
    require(attribute >= alignment_of_a && attribute < alignment_of_a + 4);
    static_cast<Preference*>(preference)->alignments[attribute - alignment_of_a] =
        read_attribute<std::uint32_t>(value, bytes);
  });
}

int cublasLtMatmulPreferenceDestroy(void* preference) {
  return call([&] { delete static_cast<Preference*>(preference); });
}

int cublasLtMatmulAlgoGetHeuristic(Gpu* /*handle*/, const void* /*operation*/, const void* /*a*/,
                                   const void* /*b*/, const void* /*c*/, const void* /*d*/,
                                   const void* preference, int wanted, void* results, int* found) {
  return call([&] {
    require(wanted > 0 && setting("STAND_IN_FAULT") != "library-error");
    std::memcpy(results, preference, sizeof(Algorithm));
    *found = 1;
  });
}

int cublasLtMatmul(Gpu* /*handle*/, const void* operation, const float* alpha, const Bf16* a,
                   const void* a_layout, const Bf16* b, const void* b_layout, const float* beta,
                   const float* c, const void* c_layout, float* d, const void* d_layout,
                   const void* algorithm, void* /*workspace*/, std::size_t /*workspace_bytes*/,
                   void* stream_of_work) {
  return call([&] {
    const auto layout = [](const void* handle) { return *static_cast<const Layout*>(handle); };
    const Product product{*static_cast<const Operation*>(operation),
                          *alpha,
                          current_gpu().behaviour.library_ignores_sums ? 0 : *beta,
                          a,
                          b,
                          c,
                          d,
                          layout(a_layout),
                          layout(b_layout),
                          layout(c_layout),
                          layout(d_layout)};
    product.check(*static_cast<const Algorithm*>(algorithm));
    stream(stream_of_work).queue(product);
  });
}

}  // extern "C"

}  // namespace infersweep::emulator::stand_in
// NOLINTEND(readability-identifier-naming)
