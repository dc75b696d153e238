// Main memory for tensors.
#include <c10/core/CPUAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <map>
#include <mutex>
#include <set>

#include "base/session_local.h"
#include "runtime/device.h"

namespace graft::core {
namespace {

/// Best fit within large mappings; neighbouring free blocks merge.
class Arena {
 public:
  /// Null if the system has no more to give.
  void* allocate(size_t bytes) {
    // The spare line keeps tensors of round sizes from all falling into the same cache sets.
    const size_t size = round_up(bytes, line) + line;
    const std::scoped_lock lock(mutex_);
    if (free_.lower_bound({size, nullptr}) == free_.end() && !grow(size)) return nullptr;
    const auto [available, start] = free_.extract(free_.lower_bound({size, nullptr})).value();
    Block& block = blocks_.at(start);
    block.size = size;
    block.is_free = false;
    if (available > size) add_free(start + size, available - size, false);
    return start;
  }

  /// False if the memory is not from here.
  bool release(void* memory) {
    const std::scoped_lock lock(mutex_);
    auto block = blocks_.find(static_cast<char*>(memory));
    if (block == blocks_.end()) return false;
    if (const auto next = std::next(block); continues(next) && next->second.is_free) {
      free_.erase({next->second.size, next->first});
      block->second.size += next->second.size;
      blocks_.erase(next);
    }
    if (continues(block) && std::prev(block)->second.is_free) {
      const auto previous = std::prev(block);
      free_.erase({previous->second.size, previous->first});
      previous->second.size += block->second.size;
      blocks_.erase(std::exchange(block, previous));
    }
    add_free(block->first, block->second.size, block->second.begins_mapping);
    return true;
  }

  /// The free blocks keep their addresses, but lose their pages.
  void trim() {
    const std::scoped_lock lock(mutex_);
    for (const auto& [size, start] : free_) {
      const size_t skipped = -reinterpret_cast<uintptr_t>(start) % huge_page;
      if (size >= skipped + huge_page)
        madvise(start + skipped, (size - skipped) / huge_page * huge_page, MADV_DONTNEED);
    }
  }

 private:
  struct Block {
    size_t size;
    bool is_free;
    bool begins_mapping;
  };
  using Blocks = std::map<char*, Block>;

  static constexpr size_t line = 64;
  static constexpr size_t huge_page = size_t{2} << 20;
  /// Pages cost nothing until they are touched, and free blocks merge only within a mapping. A small machine
  /// refuses the long one, and a limit on addresses would count it.
  static constexpr size_t long_mapping = size_t{4} << 30;
  static constexpr size_t short_mapping = size_t{256} << 20;

  static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

  bool continues(Blocks::iterator block) const {
    return block != blocks_.end() && !block->second.begins_mapping;
  }

  void add_free(char* start, size_t size, bool begins_mapping) {
    blocks_[start] = {size, true, begins_mapping};
    free_.emplace(size, start);
  }

  /// Mappings that stand empty have proved too small, so they go back to the system first.
  bool grow(size_t size) {
    for (auto block = blocks_.begin(); block != blocks_.end();) {
      if (block->second.is_free && block->second.begins_mapping && !continues(std::next(block))) {
        munmap(block->first, block->second.size);
        free_.erase({block->second.size, block->first});
        block = blocks_.erase(block);
      } else {
        ++block;
      }
    }
    rlimit addresses{};
    const bool is_unlimited = getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur == RLIM_INFINITY;
    const size_t needed = round_up(size, huge_page);
    return (is_unlimited && map(std::max(needed, long_mapping))) || map(std::max(needed, short_mapping));
  }

  bool map(size_t length) {
    void* start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return false;
    madvise(start, length, MADV_HUGEPAGE);
    add_free(static_cast<char*>(start), length, true);
    return true;
  }

  std::mutex mutex_;
  Blocks blocks_;
  std::set<std::pair<size_t, char*>> free_;
};

/// Never destroyed, since static tensors may be freed after any other object.
Arena& arena() {
  static auto* const instance = new Arena;
  return *instance;
}

/// The tensors that an embedding program makes itself are not cached.
struct Caching {
  std::atomic<bool> is_on = false;
};

class CachingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    // malloc serves small sizes well, and LibTorch has the words for a request that cannot be met.
    const bool cached =
        bytes >= (size_t{16} << 10) && bytes < (size_t{1} << 48) && session_local<Caching>().is_on;
    void* memory = cached ? arena().allocate(bytes) : nullptr;
    if (memory == nullptr) memory = c10::alloc_cpu(bytes);
    return {memory, memory, release, c10::Device(c10::kCPU)};
  }
  c10::DeleterFnPtr raw_deleter() const override { return release; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static void release(void* memory) {
    if (!arena().release(memory)) c10::free_cpu(memory);
  }
};

}  // namespace

void use_caching_allocator() {
#ifndef __SANITIZE_ADDRESS__  // It must see each tensor's bounds.
  session_local<Caching>().is_on = true;
  // An embedding program's own allocator stays.
  if (c10::GetCPUAllocator() != c10::GetDefaultCPUAllocator()) return;
  static auto* const allocator = new CachingAllocator;
  c10::SetCPUAllocator(allocator, /*priority=*/1);
#endif
}

void release_cached_memory() { arena().trim(); }

}  // namespace graft::core
