// The calls of NCCL or RCCL that our modules make, between processes that share a file's memory.
// Like the real ones, they wait for ever for a rank that has died.

#include <atomic>
#include <cstring>
#include <thread>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "emulator/drivers/gpu.hpp"

// NOLINTBEGIN(readability-identifier-naming)
namespace infersweep::emulator::stand_in {
namespace {

constexpr int most_ranks = 8;
constexpr std::size_t most_floats = 1 << 20;
constexpr int invalid_argument = 4;
constexpr int remote_error = 6;

struct Id {
  char path[128];
};

struct Shared {
  std::atomic<long> arrivals;
  float offers[most_ranks][most_floats];
};

struct Group {
  Shared* shared;
  int rank;
  int ranks;
  long barriers = 0;

  void barrier() {
    ++barriers;
    ++shared->arrivals;
    while (shared->arrivals < barriers * ranks) {
      std::this_thread::sleep_for(std::chrono::microseconds(20));
    }
  }
};

/// Queues a call in which every rank offers its bytes, and then does `take`.
int exchange(const void* source, std::size_t bytes, Group* group, void* handle,
             const std::function<void()>& take) {
  try {
    require(bytes <= sizeof(float) * most_floats);
    stream(handle).queue([=] {
      std::memcpy(group->shared->offers[group->rank], source, bytes);
      group->barrier();
      take();
      group->barrier();
    });
    return 0;
  } catch (const Refusal&) {
    return invalid_argument;
  }
}

/// Every rank offers `offered` values, and this one takes the sums of `count` from the `first`.
int add_up(const void* source, std::size_t offered, void* target, std::size_t first,
           std::size_t count, int type, int operation, Group* group, void* handle) {
  using kernels::Bf16;
  const bool is_bf16 = type == 9;
  if ((type != 7 && !is_bf16) || operation != 0) {
    return invalid_argument;
  }
  return exchange(source, offered * (is_bf16 ? sizeof(Bf16) : sizeof(float)), group, handle, [=] {
    for (std::size_t index = 0; index < count; ++index) {
      float sum = 0;
      for (int rank = 0; rank < group->ranks; ++rank) {
        const float* offer = group->shared->offers[rank];
        sum += is_bf16 ? to_float(reinterpret_cast<const Bf16*>(offer)[first + index])
                       : offer[first + index];
      }
      if (is_bf16) {
        static_cast<Bf16*>(target)[index] = kernels::to_bf16(sum);
      } else {
        static_cast<float*>(target)[index] = sum;
      }
    }
  });
}

}  // namespace

extern "C" {

const char* ncclGetErrorString(int status) {
  return status == remote_error ? "remote process exited or there was a network error"
                                : "a misuse of the library";
}

int ncclGetVersion(int* version) {
  *version = 22803;
  return 0;
}

int ncclGetUniqueId(Id* id) {
  *id = {"/tmp/stand-in-nccl-XXXXXX"};
  const int file = mkstemp(id->path);
  return ftruncate(file, sizeof(Shared)) | close(file);
}

int ncclCommInitRank(Group** group, int ranks, Id id, int rank) {
  const int file = open(id.path, O_RDWR);
  void* memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (memory == MAP_FAILED || ranks > most_ranks) {
    return invalid_argument;
  }
  static Group only;
  only = {static_cast<Shared*>(memory), rank, ranks};
  only.barrier();
  unlink(id.path);
  *group = &only;
  return 0;
}

int ncclGroupStart() {
  return 0;
}

int ncclGroupEnd() {
  return 0;
}

int ncclCommGetAsyncError(Group* /*group*/, int* status) {
  *status = hangs() && setting("STAND_IN_FAULT") == "fabric-error" ? remote_error : 0;
  return 0;
}

int ncclReduce(const void* source, void* target, std::size_t count, int type, int operation,
               int root, Group* group, void* handle) {
  return add_up(source, count, target, 0, root == group->rank ? count : 0, type, operation, group,
                handle);
}

int ncclAllReduce(const void* source, void* target, std::size_t count, int type, int operation,
                  Group* group, void* handle) {
  return add_up(source, count, target, 0, count, type, operation, group, handle);
}

int ncclReduceScatter(const void* source, void* target, std::size_t count, int type, int operation,
                      Group* group, void* handle) {
  return add_up(source, count * group->ranks, target, count * group->rank, count, type, operation,
                group, handle);
}

int ncclAllGather(const void* source, std::byte* target, std::size_t count, int type, Group* group,
                  void* handle) {
  if (type != 1) {
    return invalid_argument;
  }
  return exchange(source, count, group, handle, [=] {
    for (int rank = 0; rank < group->ranks; ++rank) {
      std::memcpy(target + rank * count, group->shared->offers[rank], count);
    }
  });
}

int ncclBroadcast(const void* source, void* target, std::size_t count, int type, int root,
                  Group* group, void* handle) {
  if (type != 1) {
    return invalid_argument;
  }
  return exchange(source, count, group, handle,
                  [=] { std::memcpy(target, group->shared->offers[root], count); });
}

}  // extern "C"

}  // namespace infersweep::emulator::stand_in
// NOLINTEND(readability-identifier-naming)
