// The product of cuBLASLt or hipBLASLt as their manuals define it, by columns: D = A^T B + beta C.
// It refuses any other form.

#include <csignal>
#include <cstring>
#include <thread>

#include "emulator/drivers/gpu.hpp"
#include "emulator/libraries.hpp"

#ifdef STANDS_IN_FOR_CUDA
#define EITHER(cuda, hip) cuda
#define LT(call) cublasLt##call
#else
#define EITHER(cuda, hip) hip
#define LT(call) hipblasLt##call
#endif

// NOLINTBEGIN(readability-identifier-naming)
namespace infersweep::emulator::stand_in {
namespace {

constexpr int library_success = 0;
constexpr int library_invalid_value = EITHER(7, 3);

constexpr int fp32_type = 0;
constexpr int bf16_type = 14;
constexpr int e4m3_type = 28;

struct Operation {
  bool transposes_a = false;
  const float* scales[2] = {};  ///< Of A and B.
  int scale_modes[2] = {};
};

struct Layout {
  int type;
  int rows;
  int columns;
  int column_stride;
};

/// What a plan was chosen for. It is also the start of the heuristic's result.
struct Preference {
  std::uint32_t alignments[4] = {EITHER(256, 16), EITHER(256, 16), EITHER(256, 16),
                                 EITHER(256, 16)};  ///< Of A, B, C and D.
};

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

void check_form(const Operation& operation, const Layout& a, const Layout& b, const Layout& d) {
  constexpr int scale_for_128_values = 4;
  require(operation.transposes_a && a.type == b.type &&
          (d.type == fp32_type || d.type == bf16_type));
  require(a.columns == d.rows && a.rows == b.rows && b.columns == d.columns &&
          a.column_stride == a.rows && b.column_stride == b.rows);
  for (int operand = 0; operand < 2; ++operand) {
    require(a.type == bf16_type ? operation.scales[operand] == nullptr
                                : a.type == e4m3_type && operation.scales[operand] != nullptr &&
                                      operation.scale_modes[operand] == scale_for_128_values);
  }
}

void run_with_faults(kernels::gpu::DenseProduct product) {
  const std::string fault = setting("STAND_IN_FAULT");
  if (fault == "library-crash") {
    std::signal(SIGSEGV, SIG_DFL);
    std::raise(SIGSEGV);
  } else if (fault == "library-slow") {
    std::this_thread::sleep_for(std::chrono::milliseconds(40));
  }
  product.accumulate &= fault != "library-ignores-sums";
  compute(product);
}

}  // namespace

extern "C" {

#ifdef STANDS_IN_FOR_CUDA
std::size_t cublasLtGetVersion() {
  return 130'102;
}
#else
int hipblasLtGetVersion(Gpu* /*handle*/, int* version) {
  return call([&] { *version = 100'100; });
}
#endif

int LT(Create)(Gpu** handle) {
  return call([&] { *handle = &current_gpu(); });
}

int LT(Destroy)(Gpu* /*handle*/) {
  return call(current_gpu);
}

int LT(MatmulDescCreate)(void** operation, int computation, int scale_type) {
  return call([&] {
    require(computation == EITHER(68, 2) && scale_type == fp32_type);
    *operation = new Operation;
  });
}

int LT(MatmulDescSetAttribute)(void* handle, int attribute, const void* value, std::size_t bytes) {
  return call([&] {
    Operation& operation = *static_cast<Operation*>(handle);
    if (attribute == EITHER(3, 0)) {
      operation.transposes_a = read_attribute<std::int32_t>(value, bytes) == EITHER(1, 112);
    } else if (attribute == 17 || attribute == 18) {
      operation.scales[attribute - 17] = read_attribute<const float*>(value, bytes);
    } else {
      require(attribute == 31 || attribute == 32);
      operation.scale_modes[attribute - 31] = read_attribute<std::int32_t>(value, bytes);
    }
  });
}

int LT(MatmulDescDestroy)(void* operation) {
  return call([&] { delete static_cast<Operation*>(operation); });
}

int LT(MatrixLayoutCreate)(void** layout, int type, std::uint64_t rows, std::uint64_t columns,
                           std::int64_t column_stride) {
  return call([&] {
    *layout = new Layout{type, static_cast<int>(rows), static_cast<int>(columns),
                         static_cast<int>(column_stride)};
  });
}

int LT(MatrixLayoutDestroy)(void* layout) {
  return call([&] { delete static_cast<Layout*>(layout); });
}

int LT(MatmulPreferenceCreate)(void** preference) {
  return call([&] { *preference = new Preference; });
}

int LT(MatmulPreferenceSetAttribute)(void* preference, int attribute, const void* value,
                                     std::size_t bytes) {
  return call([&] {
    constexpr int workspace_bytes = 1;
    constexpr int alignment_of_a = 5;
    if (attribute == workspace_bytes) {
      read_attribute<std::uint64_t>(value, bytes);
      return;
    }
    const bool takes_alignments = EITHER(true, false);
    require(takes_alignments && attribute >= alignment_of_a && attribute < alignment_of_a + 4);
    static_cast<Preference*>(preference)->alignments[attribute - alignment_of_a] =
        read_attribute<std::uint32_t>(value, bytes);
  });
}

int LT(MatmulPreferenceDestroy)(void* preference) {
  return call([&] { delete static_cast<Preference*>(preference); });
}

int LT(MatmulAlgoGetHeuristic)(Gpu* /*handle*/, const void* /*operation*/, const void* /*a*/,
                               const void* /*b*/, const void* /*c*/, const void* /*d*/,
                               const void* preference, int wanted, void* results, int* found) {
  return call([&] {
    require(wanted > 0 && setting("STAND_IN_FAULT") != "library-error");
    std::memcpy(results, preference, sizeof(Preference));
    *found = 1;
  });
}

int LT(Matmul)(Gpu* /*handle*/, const void* handle, const float* alpha, const void* a,
               const void* a_layout, const void* b, const void* b_layout, const float* beta,
               const void* c, const void* c_layout, void* d, const void* d_layout,
               const void* algorithm, void* /*workspace*/, std::size_t /*workspace_bytes*/,
               void* stream_of_work) {
  return call([&] {
    const auto layout = [](const void* made) { return *static_cast<const Layout*>(made); };
    const Operation& operation = *static_cast<const Operation*>(handle);
    const Layout output = layout(d_layout);
    check_form(operation, layout(a_layout), layout(b_layout), output);
    require(*alpha == 1 && (*beta == 0 || (*beta == 1 && output.type == fp32_type)) && c == d &&
            c_layout == d_layout);
    for (int index = 0; const void* operand : {a, b, c, static_cast<const void*>(d)}) {
      require(reinterpret_cast<std::uintptr_t>(operand) %
                  static_cast<const Preference*>(algorithm)->alignments[index++] ==
              0);
    }
    const kernels::gpu::DenseProduct product{.input = b,
                                             .weights = a,
                                             .output = d,
                                             .rows = output.columns,
                                             .features = output.rows,
                                             .depth = layout(a_layout).rows,
                                             .output_stride = output.column_stride,
                                             .accumulate = *beta == 1,
                                             .narrow_output = output.type == bf16_type,
                                             .input_scales = operation.scales[1],
                                             .weight_scales = operation.scales[0]};
    stream(stream_of_work).queue([product] { run_with_faults(product); });
  });
}

}  // extern "C"

}  // namespace infersweep::emulator::stand_in
// NOLINTEND(readability-identifier-naming)
