#include "emulator/grid.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

#include "emulator/fiber.hpp"

namespace infersweep::emulator {
namespace {

/// Reads as NaN in bf16 and in float.
constexpr int undefined_byte = 0xFF;

struct Site {
  const char* file = nullptr;
  int line = 0;

  bool operator==(const Site&) const = default;
};

struct Thread {
  Fiber fiber;
  std::vector<std::pair<Piece*, const Piece*>> copies;

  // What it waits at, if it has not finished.
  WarpInstruction instruction = nullptr;
  Site barrier;
};

/// Kept between grids for their stacks.
std::vector<Thread> threads;

class Block {
 public:
  Block(const kernels::gpu::Grid& grid, int lanes, Behaviour& behaviour)
      : lanes_(lanes),
        warps_(grid.threads / lanes),
        behaviour_(behaviour),
        random_(behaviour.launches),
        shared_((grid.shared_bytes + sizeof(Piece) - 1) / sizeof(Piece)),
        operands_(grid.threads),
        lane_order_(ordered(lanes)) {
    threads.resize(std::max<std::size_t>(threads.size(), grid.threads));
  }

  std::vector<int> ordered(int count) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    if (behaviour_.order == Order::reversed) {
      std::ranges::reverse(order);
    } else if (behaviour_.order == Order::shuffled) {
      std::ranges::shuffle(order, random_);
    }
    return order;
  }

  void run(int index, void (*body)()) {
    if (!shared_.empty()) {
      std::memset(shared_.data(), undefined_byte, shared_.size() * sizeof(Piece));
    }
    position = {.block = index, .shared = shared_.data()};
    for (int thread = 0; thread < warps_ * lanes_; ++thread) {
      threads[thread].fiber.reset(body);
      threads[thread].copies.clear();
    }
    do {
      for (const int warp : ordered(warps_)) {
        run_warp(warp);
      }
    } while (release_barrier());
  }

  void*& operand() { return operands_[position.thread]; }

  [[nodiscard]] bool skips(Site barrier) const {
    return !behaviour_.skipped_barrier.empty() && behaviour_.skipped_barrier == name_of(barrier);
  }

 private:
  static bool waits_alike(const Thread& left, const Thread& right) {
    return left.fiber.finished() == right.fiber.finished() &&
           left.instruction == right.instruction && left.barrier == right.barrier;
  }

  static std::string name_of(Site site) {
    const std::string_view path = site.file;
    return std::string(path.substr(path.rfind('/') + 1)) + ":" + std::to_string(site.line);
  }

  void resume_lanes(int first) {
    const FiberRun run;
    for (const int lane : lane_order_) {
      Thread& thread = threads[first + lane];
      thread.instruction = nullptr;
      thread.barrier = {};
      position.thread = first + lane;
      thread.fiber.resume();
    }
  }

  /// Until it ends or comes to a barrier.
  void run_warp(int warp) {
    const int first = warp * lanes_;
    for (;;) {
      resume_lanes(first);
      const Thread& leader = threads[first];
      for (int lane = 1; lane < lanes_; ++lane) {
        if (!waits_alike(leader, threads[first + lane])) {
          throw std::runtime_error("a warp's lanes diverged at a barrier or a warp instruction");
        }
      }
      if (leader.instruction == nullptr) {
        return;
      }
      leader.instruction(&operands_[first], lanes_, behaviour_);
    }
  }

  /// False when the block has ended.
  bool release_barrier() {
    for (int thread = lanes_; thread < warps_ * lanes_; thread += lanes_) {
      if (!waits_alike(threads[0], threads[thread])) {
        throw std::runtime_error("a block's warps are not all at the same barrier");
      }
    }
    if (threads[0].fiber.finished()) {
      return false;
    }
    if (std::ranges::find(seen_, threads[0].barrier) == seen_.end()) {
      seen_.push_back(threads[0].barrier);
      behaviour_.barriers_seen.insert(name_of(seen_.back()));
    }
    return true;
  }

  int lanes_;
  int warps_;
  Behaviour& behaviour_;
  std::minstd_rand random_;
  std::vector<Piece> shared_;  ///< Of just the size asked for, so that ASan sees an overrun.
  std::vector<void*> operands_;
  std::vector<int> lane_order_;
  std::vector<Site> seen_;
};

struct Running {
  KernelBody body;
  const void* arguments;
  Block* block;
};

Running running;

}  // namespace

Position position;

void run_grid(KernelBody body, const void* arguments, const kernels::gpu::Grid& grid, int lanes,
              Behaviour& behaviour) {
  ++behaviour.launches;
  const auto block = std::make_unique<Block>(grid, lanes, behaviour);
  running = {body, arguments, block.get()};
  for (const int index : block->ordered(grid.blocks)) {
    block->run(index, [] { running.body(running.arguments); });
  }
}

void barrier(const char* file, int line) {
  if (running.block->skips({file, line})) {
    return;
  }
  Thread& thread = threads[position.thread];
  thread.barrier = {file, line};
  thread.fiber.yield();
}

void execute(WarpInstruction instruction, void* operand) {
  Thread& thread = threads[position.thread];
  thread.instruction = instruction;
  running.block->operand() = operand;
  thread.fiber.yield();
}

void start_copy(Piece* target, const Piece* source) {
  std::memset(target, undefined_byte, sizeof(Piece));
  threads[position.thread].copies.emplace_back(target, source);
}

void wait_for_copies() {
  auto& copies = threads[position.thread].copies;
  for (const auto& [target, source] : copies) {
    std::memcpy(target, source, sizeof(Piece));
  }
  copies.clear();
}

}  // namespace infersweep::emulator
