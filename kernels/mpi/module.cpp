// The only code that links to MPI, so that a machine without it still runs one rank.

#include <algorithm>
#include <array>
#include <exception>
#include <functional>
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
    received_counts_.resize(ranks_);
    received_starts_.resize(ranks_);
    equal_edges_.resize(ranks_ + 1);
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

  // MPI adds in an order that depends on a value's place and on the message's length, so a row's
  // sum would depend on its batch. These two add in the order of the ranks.

  void all_reduce(float* values, std::size_t count) override {
    if (ranks_ <= 2) {  // Two numbers have the same sum in either order.
      check(MPI_Allreduce(MPI_IN_PLACE, values, counted(count), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD),
            "MPI_Allreduce");
      return;
    }
    for (int rank = 0; rank <= ranks_; ++rank) {
      equal_edges_[rank] = count * rank / ranks_;
    }
    reduce_scatter(values, equal_edges_);
    check(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_FLOAT, values, counts_.data(), starts_.data(),
                         MPI_FLOAT, MPI_COMM_WORLD),
          "MPI_Allgatherv");
  }

  void reduce_scatter(float* values, Edges edges) override {
    describe(edges);
    const std::size_t own = counts_[rank_];
    for (int rank = 0; rank < ranks_; ++rank) {
      received_counts_[rank] = counts_[rank_];
      received_starts_[rank] = counted(own * rank);
    }
    received_.resize(std::max(received_.size(), own * ranks_));
    check(
        MPI_Alltoallv(values, counts_.data(), starts_.data(), MPI_FLOAT, received_.data(),
                      received_counts_.data(), received_starts_.data(), MPI_FLOAT, MPI_COMM_WORLD),
        "MPI_Alltoallv");
    float* sums = values + starts_[rank_];
    std::copy_n(received_.data(), own, sums);
    for (int rank = 1; rank < ranks_; ++rank) {
      std::transform(sums, sums + own, received_.data() + own * rank, sums, std::plus());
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
  std::vector<std::size_t> equal_edges_;

  // These hold each rank's share of this rank's part of a sum.
  std::vector<float> received_;
  std::vector<int> received_counts_;
  std::vector<int> received_starts_;
};

}  // namespace

/// The number in its name changes with Comm. The caller owns the result.
extern "C" __attribute__((visibility("default"))) Comm* infersweep_join_mpi_job_2() {
  return new MpiComm;
}

}  // namespace infersweep::kernels::mpi
