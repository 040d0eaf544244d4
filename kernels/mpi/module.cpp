// The only code that links to MPI, so that a machine without it still runs one rank.

#include <algorithm>
#include <array>
#include <exception>
#include <stdexcept>
#include <vector>

#include <mpi.h>

#include "kernels/comm.hpp"

namespace infersweep::kernels::mpi {
namespace {

void check(int status, const char* call) {
  if (status != MPI_SUCCESS) {
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    throw std::runtime_error(std::string(call) + " failed: " + text.data());
  }
}

int counted(std::size_t count) {
  if (count > 0x7FFFFFFF) {
    throw std::runtime_error("a step is too large for MPI; lower --max-num-batched-tokens");
  }
  return static_cast<int>(count);
}

class MpiComm final : public Comm {
 public:
  MpiComm() {
    int provided = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "MPI_Init_thread");
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    counts_.resize(ranks_);
    starts_.resize(ranks_);
  }

  MpiComm(const MpiComm&) = delete;
  MpiComm& operator=(const MpiComm&) = delete;

  ~MpiComm() override {
    // It waits for the other ranks, which know nothing of our failure.
    if (std::uncaught_exceptions() == 0) {
      MPI_Finalize();
    }
  }

  [[nodiscard]] std::string library() const override {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    const std::string whole = text.data();
    return whole.substr(0, whole.find_first_of(",\n"));
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int ranks() const override { return ranks_; }

  void all_reduce(float* values, std::size_t count) override {
    check(MPI_Allreduce(MPI_IN_PLACE, values, counted(count), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD),
          "MPI_Allreduce");
  }

  void reduce_scatter(float* values, Edges edges) override {
    describe(edges);
    check(MPI_Reduce_scatter(MPI_IN_PLACE, values, counts_.data(), MPI_FLOAT, MPI_SUM,
                             MPI_COMM_WORLD),
          "MPI_Reduce_scatter");
    // In place, MPI leaves each rank's sums at the start.
    if (starts_[rank_] > 0) {
      std::copy_backward(values, values + counts_[rank_], values + edges[rank_ + 1]);
    }
  }

  void all_gather(std::byte* bytes, Edges edges) override {
    describe(edges);
    check(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, bytes, counts_.data(), starts_.data(), MPI_BYTE,
                         MPI_COMM_WORLD),
          "MPI_Allgatherv");
  }

 private:
  void describe(Edges edges) {
    for (int rank = 0; rank < ranks_; ++rank) {
      starts_[rank] = counted(edges[rank]);
      counts_[rank] = counted(edges[rank + 1]) - starts_[rank];
    }
  }

  int rank_ = 0;
  int ranks_ = 1;
  std::vector<int> counts_;
  std::vector<int> starts_;
};

}  // namespace

/// The number in its name changes with Comm. The caller owns the result.
extern "C" __attribute__((visibility("default"))) Comm* infersweep_join_mpi_job_2() {
  return new MpiComm;
}

}  // namespace infersweep::kernels::mpi
