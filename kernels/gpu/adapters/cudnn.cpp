// Prefill attention on cuDNN. Its symbols are left undefined here, and come from whichever copy the
// module has found and loaded.

#include <array>
#include <map>
#include <stdexcept>

#include <cudnn_frontend.h>

#include "gpu/module/vendor_library.hpp"

namespace infersweep::kernels::gpu::vendor {
namespace {

namespace frontend = cudnn_frontend;
using Graph = frontend::graph::Graph;
using Tensor = frontend::graph::Tensor_attributes;

/// These number a graph's tensors. The four operands' extents follow the last.
enum Id : std::int64_t { queries = 1, keys, values, output, rows, key_count, scale, first_extent };

void check(cudnnStatus_t status, const char* call) {
  if (status != CUDNN_STATUS_SUCCESS) {
    throw std::runtime_error(std::string(call) + " gave " + cudnnGetErrorString(status));
  }
}

void check(frontend::error_t error, const char* doing) {
  if (error.is_bad()) {
    throw std::runtime_error(std::string("cuDNN failed in ") + doing + ": " + error.get_message());
  }
}

std::shared_ptr<Tensor> add_integers(Graph& graph, std::int64_t id, int count) {
  return graph.tensor(Tensor()
                          .set_uid(id)
                          .set_dim({count, 1, 1, 1})
                          .set_stride({1, 1, 1, 1})
                          .set_data_type(frontend::DataType_t::INT32));
}

/// An extent makes the tensor "ragged", and cuDNN then writes nothing past the sequence's end.
Tensor& describe(Graph& graph, Tensor& tensor, Id id, const DenseHeads& heads,
                 std::int64_t tokens) {
  return tensor.set_uid(id)
      .set_dim({1, heads.count, tokens, heads.size})
      .set_stride({tokens * heads.token_stride, heads.head_stride, heads.token_stride, 1})
      .set_ragged_offset(add_integers(graph, first_extent + (id - queries), 2));
}

void add_attention(Graph& graph, const DenseAttention& work) {
  graph.set_io_data_type(frontend::DataType_t::BFLOAT16)
      .set_intermediate_data_type(frontend::DataType_t::FLOAT)
      .set_compute_data_type(frontend::DataType_t::FLOAT);
  const auto add_input = [&](Id id, const DenseHeads& heads, int tokens) {
    Tensor tensor;
    return graph.tensor(describe(graph, tensor, id, heads, tokens));
  };
  const auto score_scale = graph.tensor(Tensor()
                                            .set_uid(scale)
                                            .set_dim({1, 1, 1, 1})
                                            .set_stride({1, 1, 1, 1})
                                            .set_is_pass_by_value(true)
                                            .set_data_type(frontend::DataType_t::FLOAT));
  const auto results = graph.sdpa(
      add_input(queries, work.queries, work.most_rows), add_input(keys, work.keys, work.most_keys),
      add_input(values, work.values, work.most_keys),
      frontend::graph::SDPA_attributes()
          .set_generate_stats(false)
          .set_attn_scale(score_scale)
          .set_diagonal_alignment(frontend::DiagonalAlignment_t::BOTTOM_RIGHT)
          .set_diagonal_band_right_bound(0)
          .set_padding_mask(true)
          .set_seq_len_q(add_integers(graph, rows, 1))
          .set_seq_len_kv(add_integers(graph, key_count, 1)));
  describe(graph, *results[0], output, work.output, work.most_rows).set_output(true);
}

class Cudnn final : public VendorLibrary<DenseAttention> {
 public:
  explicit Cudnn(const LibraryPlace& place) : place_(place) {}

  [[nodiscard]] std::string name() const override {
    const std::size_t version = cudnnGetVersion();
    return "cuDNN " + std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) +
           "." + std::to_string(version % 100);
  }

  bool run(const DenseAttention& work) override {
    if (!handle_) {
      cudnnHandle_t handle = nullptr;
      check(cudnnCreate(&handle), "cudnnCreate");
      handle_.reset(handle);
      check(cudnnSetStream(handle, static_cast<cudaStream_t>(place_.stream)), "cudnnSetStream");
    }
    const Graph* graph = graph_for(work);
    if (graph == nullptr) {
      return false;
    }
    auto* lengths = const_cast<AttentionLengths*>(work.lengths);
    float score_scale = work.scale;
    std::unordered_map<std::int64_t, void*> addresses = {
        {queries, work.queries.data}, {keys, work.keys.data}, {values, work.values.data},
        {output, work.output.data},   {rows, &lengths->rows}, {key_count, &lengths->keys},
        {scale, &score_scale}};
    for (int operand = 0; operand < 4; ++operand) {
      addresses[first_extent + operand] = &lengths->extents[operand];
    }
    check(graph->execute(handle_.get(), addresses, place_.workspace), "running attention");
    return true;
  }

 private:
  /// Compiling a graph takes about a second. Returns null if cuDNN has no kernel for it.
  const Graph* graph_for(const DenseAttention& work) {
    std::vector<int> shape = {work.most_rows, work.most_keys};
    for (const DenseHeads& heads : {work.queries, work.keys, work.values, work.output}) {
      shape.insert(shape.end(), {heads.count, heads.size, heads.head_stride, heads.token_stride});
    }
    if (const auto known = graphs_.find(shape); known != graphs_.end()) {
      return known->second.get();
    }
    auto graph = std::make_unique<Graph>();
    add_attention(*graph, work);
    frontend::error_t error = graph->build(handle_.get(), {frontend::HeurMode_t::A});
    if (error.get_code() == frontend::error_code_t::GRAPH_NOT_SUPPORTED) {
      graph.reset();
    } else {
      check(error, "compiling attention");
      if (static_cast<std::size_t>(graph->get_workspace_size()) > place_.workspace_bytes) {
        graph.reset();
      }
    }
    return (graphs_[shape] = std::move(graph)).get();
  }

  LibraryPlace place_;
  std::unique_ptr<cudnnContext, cudnnStatus_t (*)(cudnnHandle_t)> handle_{nullptr, cudnnDestroy};
  std::map<std::vector<int>, std::unique_ptr<Graph>> graphs_;
};

}  // namespace

extern "C" __attribute__((visibility("default"))) VendorLibrary<DenseAttention>*
infersweep_open_library_1(const LibraryPlace& place) {
  return new Cudnn(place);
}

}  // namespace infersweep::kernels::gpu::vendor
