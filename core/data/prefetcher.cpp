#include "data/prefetcher.h"

#include "base/error.h"

namespace graft::core {

Prefetcher::Prefetcher(std::function<Batch(int64_t)> make, int64_t count, int64_t workers, int64_t ahead)
    : make_(std::move(make)), count_(count), ahead_(ahead) {
  for (int64_t i = 0; i < std::min(workers, count); ++i) workers_.emplace_back([this] { work(); });
}

Prefetcher::~Prefetcher() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
}

void Prefetcher::work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return closing_ || begun_ < taken_ + ahead_; });
    if (closing_ || begun_ >= count_) return;
    const int64_t number = begun_++;
    lock.unlock();
    std::variant<Batch, std::exception_ptr> result;
    try {
      result = make_(number);
    } catch (...) {
      result = std::current_exception();
    }
    lock.lock();
    ready_.emplace(number, std::move(result));
    changed_.notify_all();
  }
}

Batch Prefetcher::next() {
  if (taken_ >= count_) throw Error("the loader has no more batches");
  if (workers_.empty()) return make_(taken_++);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ready_.contains(taken_); });
  auto result = std::move(ready_.extract(taken_++).mapped());
  changed_.notify_all();
  if (const auto* failure = std::get_if<std::exception_ptr>(&result)) std::rethrow_exception(*failure);
  return std::get<Batch>(std::move(result));
}

}  // namespace graft::core
