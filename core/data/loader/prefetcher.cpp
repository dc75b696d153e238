#include "data/loader/prefetcher.h"

#include "base/error.h"
#include "base/session_local.h"
#include "base/system.h"

namespace graft::core {

Prefetcher::Prefetcher(std::function<Batch(int64_t)> make, int64_t count, int64_t workers, int64_t ahead,
                       double trivial_seconds)
    : make_(std::move(make)), count_(count), ahead_(ahead), trivial_seconds_(trivial_seconds) {
  for (int64_t i = 0; i < std::min(workers, count); ++i)
    workers_.emplace_back(in_this_session([this] { work(); }));
}

Prefetcher::~Prefetcher() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
}

void Prefetcher::make_one(std::unique_lock<std::mutex>& lock) {
  const int64_t number = begun_++;
  lock.unlock();
  const Stopwatch watch;
  std::variant<Batch, std::exception_ptr> result;
  try {
    result = make_(number);
  } catch (...) {
    result = std::current_exception();
  }
  lock.lock();
  trivial_ = watch.seconds() < trivial_seconds_;
  ready_.emplace(number, std::move(result));
}

void Prefetcher::work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [&] { return closing_ || (!trivial_ && begun_ < taken_ + ahead_); });
    if (closing_ || begun_ >= count_) return;
    make_one(lock);
    changed_.notify_all();
  }
}

Batch Prefetcher::next() {
  if (taken_ >= count_) throw Error("the loader has no more batches");
  if (workers_.empty()) return make_(taken_++);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ready_.contains(taken_) || (trivial_ && begun_ == taken_); });
  if (begun_ == taken_) make_one(lock);
  auto result = std::move(ready_.extract(taken_++).mapped());
  if (!trivial_) changed_.notify_all();
  if (const auto* failure = std::get_if<std::exception_ptr>(&result)) std::rethrow_exception(*failure);
  return std::get<Batch>(std::move(result));
}

}  // namespace graft::core
