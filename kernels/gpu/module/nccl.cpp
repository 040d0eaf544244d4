// Collectives on NCCL, or on RCCL, which has the same calls. Either is loaded only when a model has
// several ranks.

#include "gpu/module/nccl.hpp"

#include <cstring>
#include <stdexcept>

#include "gpu/module/library_search.hpp"

#if defined(INFERSWEEP_CUDA) && __has_include(<nccl.h>)
#include <nccl.h>
#endif

namespace infersweep::kernels::gpu::vendor {
namespace {

// Debian has no header for RCCL, so the little that we use is written out.

constexpr const char* library_name = FOR_VENDOR("NCCL", "RCCL");
constexpr int byte_type = 1;
constexpr int float_type = 7;
constexpr int bf16_type = 9;
constexpr int sum = 0;

struct GroupId {
  char bytes[128];
};

using Group = void*;

#ifdef NCCL_VERSION_CODE
static_assert(byte_type == ncclUint8 && float_type == ncclFloat32 && bf16_type == ncclBfloat16 &&
              sum == ncclSum && sizeof(GroupId) == sizeof(ncclUniqueId));
#endif

SharedLibrary load_library() {
  try {
    return SharedLibrary(places_of_library({FOR_VENDOR("libnccl.so.2", "librccl.so.1")}));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(std::string("several GPUs need ") + library_name + " (" +
                             error.what() + ")");
  }
}

template <class... Parameters>
struct LibraryCall {
  LibraryCall(const SharedLibrary& library, const char* symbol)
      : name(symbol),
        unchecked(library.require<int (*)(Parameters...)>(symbol)),
        error_text(library.require<const char* (*)(int)>("ncclGetErrorString")) {}

  void operator()(Parameters... arguments) const { check(unchecked(arguments...)); }

  void check(int status) const {
    if (status != 0) {
      throw std::runtime_error(std::string(name) + " gave " + error_text(status) +
                               "; NCCL_DEBUG=WARN says more");
    }
  }

  const char* name;
  int (*unchecked)(Parameters...);
  const char* (*error_text)(int);
};

struct Calls {
  SharedLibrary library;

  LibraryCall<int*> version{library, "ncclGetVersion"};
  LibraryCall<GroupId*> new_id{library, "ncclGetUniqueId"};
  LibraryCall<Group*, int, GroupId, int> join{library, "ncclCommInitRank"};
  LibraryCall<> start_batch{library, "ncclGroupStart"};
  LibraryCall<> end_batch{library, "ncclGroupEnd"};
  LibraryCall<const void*, void*, std::size_t, int, int, Group, Stream> all_reduce{library,
                                                                                   "ncclAllReduce"};
  LibraryCall<const void*, void*, std::size_t, int, int, int, Group, Stream> reduce{library,
                                                                                    "ncclReduce"};
  LibraryCall<const void*, void*, std::size_t, int, int, Group, Stream> broadcast{library,
                                                                                  "ncclBroadcast"};
  LibraryCall<const void*, void*, std::size_t, int, int, Group, Stream> reduce_scatter{
      library, "ncclReduceScatter"};
  LibraryCall<const void*, void*, std::size_t, int, Group, Stream> all_gather{library,
                                                                              "ncclAllGather"};
  LibraryCall<Group, int*> late_error{library, "ncclCommGetAsyncError"};
};

const Calls& calls() {
  static const Calls loaded{load_library()};
  return loaded;
}

/// The group lasts as long as the process. Leaving it would wait for ranks that may be dead.
class NcclComm final : public Comm {
 public:
  NcclComm(const GroupId& id, int rank, int ranks, const Context& context, Stream stream)
      : rank_(rank), ranks_(ranks), context_(context), stream_(stream) {
    calls().join(&group_, ranks, id, rank);
  }

  [[nodiscard]] std::string library() const override {
    int version = 0;
    calls().version(&version);
    return std::string(library_name) + " " + std::to_string(version / 10000) + "." +
           std::to_string(version / 100 % 100) + "." + std::to_string(version % 100);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int ranks() const override { return ranks_; }

  [[nodiscard]] bool sums_bf16() const override { return true; }

  void all_reduce(float* values, std::size_t count) override { sum_all(values, count, float_type); }
  void all_reduce_bf16(Bf16* values, std::size_t count) override {
    sum_all(values, count, bf16_type);
  }
  void reduce_scatter(float* values, Edges edges) override { sum_parts(values, edges, float_type); }
  void reduce_scatter_bf16(Bf16* values, Edges edges) override {
    sum_parts(values, edges, bf16_type);
  }

  void all_gather(std::byte* bytes, Edges edges) override {
    context_.enter();
    if (has_equal_parts(edges)) {
      calls().all_gather(bytes + edges[rank_], bytes, edges[1], byte_type, group_, stream_);
      return;
    }
    for_each_part(bytes, edges, [&](std::byte* part, std::size_t count, int owner) {
      calls().broadcast(part, part, count, byte_type, owner, group_, stream_);
    });
  }

  [[nodiscard]] std::function<void()> error_check() const {
    return [group = group_] {
      int status = 0;
      calls().late_error(group, &status);
      calls().late_error.check(status);
    };
  }

 private:
  void sum_all(void* values, std::size_t count, int type) const {
    context_.enter();
    calls().all_reduce(values, values, count, type, sum, group_, stream_);
  }

  template <class Element>
  void sum_parts(Element* values, Edges edges, int type) const {
    context_.enter();
    if (has_equal_parts(edges)) {
      calls().reduce_scatter(values, values + edges[rank_], edges[1], type, sum, group_, stream_);
      return;
    }
    for_each_part(values, edges, [&](Element* part, std::size_t count, int owner) {
      calls().reduce(part, part, count, type, sum, owner, group_, stream_);
    });
  }

  /// A batch of calls is still one launch.
  template <class Element, class Action>
  void for_each_part(Element* all, Edges edges, const Action& call) const {
    calls().start_batch();
    for (int owner = 0; owner < ranks_; ++owner) {
      if (edges[owner + 1] > edges[owner]) {
        call(all + edges[owner], edges[owner + 1] - edges[owner], owner);
      }
    }
    calls().end_batch();
  }

  int rank_;
  int ranks_;
  const Context& context_;
  Stream stream_;
  Group group_ = nullptr;
};

}  // namespace

std::string new_group_id() {
  GroupId id{};
  calls().new_id(&id);
  return {id.bytes, sizeof id.bytes};
}

JoinedGroup join_group(const std::string& id, int rank, int ranks, const Context& context,
                       Stream stream) {
  GroupId copy{};
  if (id.size() != sizeof copy) {
    throw std::runtime_error("the group's id has the wrong length");
  }
  std::memcpy(&copy, id.data(), sizeof copy);
  auto comm = std::make_unique<NcclComm>(copy, rank, ranks, context, stream);
  std::function<void()> check_for_error = comm->error_check();
  return {std::move(comm), std::move(check_for_error)};
}

}  // namespace infersweep::kernels::gpu::vendor
