// Collectives on NCCL, or on RCCL, which has the same calls. Either is loaded only when a model has
// several ranks.

#include "gpu/module/nccl.hpp"

#include <cstdlib>
#include <cstring>
#include <stdexcept>

#if defined(INFERSWEEP_CUDA) && __has_include(<nccl.h>)
#include <nccl.h>
#endif

namespace infersweep::kernels::gpu::vendor {
namespace {

// Debian has no header for RCCL, so the little that we use is written out.

constexpr const char* library_name = FOR_VENDOR("NCCL", "RCCL");
constexpr int byte_type = 1;
constexpr int float_type = 7;
constexpr int sum = 0;

struct GroupId {
  char bytes[128];
};

using Group = void*;

#ifdef NCCL_VERSION_CODE
static_assert(byte_type == ncclUint8 && float_type == ncclFloat32 && sum == ncclSum &&
              sizeof(GroupId) == sizeof(ncclUniqueId));
#endif

SharedLibrary load_library() {
  const std::string file = FOR_VENDOR("libnccl.so.2", "librccl.so.1");
  const char* root = std::getenv(FOR_VENDOR("CUDA_HOME", "ROCM_PATH"));
  const std::string folder = root == nullptr ? FOR_VENDOR("/usr/local/cuda", "/opt/rocm") : root;
  try {
    return SharedLibrary({file, folder + "/lib64/" + file, folder + "/lib/" + file});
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

  void operator()(Parameters... arguments) const {
    if (const int status = unchecked(arguments...); status != 0) {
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

  void all_reduce(float* values, std::size_t count) override {
    context_.enter();
    calls().all_reduce(values, values, count, float_type, sum, group_, stream_);
  }

  void reduce_scatter(float* values, Edges edges) override {
    for_each_part(values, edges, [&](float* part, std::size_t count, int owner) {
      calls().reduce(part, part, count, float_type, sum, owner, group_, stream_);
    });
  }

  void all_gather(std::byte* bytes, Edges edges) override {
    for_each_part(bytes, edges, [&](std::byte* part, std::size_t count, int owner) {
      calls().broadcast(part, part, count, byte_type, owner, group_, stream_);
    });
  }

 private:
  /// The library's own gather and scatter need equal parts. A batch of calls is still one launch.
  template <class Element, class Action>
  void for_each_part(Element* all, Edges edges, const Action& call) const {
    context_.enter();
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

std::unique_ptr<Comm> join_group(const std::string& id, int rank, int ranks, const Context& context,
                                 Stream stream) {
  GroupId copy{};
  if (id.size() != sizeof copy) {
    throw std::runtime_error("the group's id has the wrong length");
  }
  std::memcpy(&copy, id.data(), sizeof copy);
  return std::make_unique<NcclComm>(copy, rank, ranks, context, stream);
}

}  // namespace infersweep::kernels::gpu::vendor
