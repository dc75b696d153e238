#include "distributed/reducer.h"

#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include "runtime/pass.h"

namespace graft::core {

class GradientReducer::Hook : public torch::autograd::PostAccumulateGradHook {
 public:
  Hook(GradientReducer& reducer, size_t index) : reducer_(&reducer), index_(index) {}
  void operator()(const Tensor& /*parameter*/) override { reducer_->mark_ready(index_); }

 private:
  GradientReducer* reducer_;
  size_t index_;
};

GradientReducer::GradientReducer(const Group& group, std::vector<Tensor> parameters, int64_t bucket_bytes)
    : group_(&group) {
  if (group.size() == 1) return;
  for (Tensor& parameter : parameters) {
    torch::autograd::impl::set_post_acc_grad_hooks(parameter, std::make_unique<Hook>(*this, members_.size()));
    members_.push_back({.parameter = std::move(parameter)});
  }
  make_buckets(bucket_bytes);
}

GradientReducer::~GradientReducer() {
  for (const Member& member : members_)
    torch::autograd::impl::set_post_acc_grad_hooks(member.parameter, nullptr);
}

void GradientReducer::make_buckets(int64_t bucket_bytes) {
  constexpr int64_t alignment = 16;  // Elements; vector kernels then treat a view as any tensor.
  const auto room_for = [&](size_t index) {
    return (members_[index].parameter.numel() + alignment - 1) / alignment * alignment;
  };
  // From the last parameter to the first, which is roughly the order in which backward reaches them.
  for (size_t end = members_.size(); end > 0;) {
    size_t begin = end;
    int64_t elements = 0;
    while (begin > 0 && (begin == end || elements * int64_t{sizeof(float)} < bucket_bytes))
      elements += room_for(--begin);

    const Tensor flat = members_[begin].parameter.detach().new_zeros({elements});
    int64_t offset = 0;
    for (size_t index = begin; index < end; offset += room_for(index++)) {
      Member& member = members_[index];
      member.view = flat.narrow(0, offset, member.parameter.numel()).view(member.parameter.sizes());
      member.bucket = buckets_.size();
    }
    buckets_.push_back({.flat = flat, .members = end - begin});
    end = begin;
  }
}

void GradientReducer::arm() {
  for (Member& member : members_) member.ready = false;
  for (Bucket& bucket : buckets_) bucket.waiting = bucket.members;
  sent_ = 0;
  armed_ = true;
}

void GradientReducer::mark_ready(size_t index) {
  Member& member = members_[index];
  if (!armed_ || std::exchange(member.ready, true)) return;
  if (const Tensor& gradient = member.parameter.grad(); gradient.defined()) {
    member.view.copy_(gradient.detach());
  } else {
    member.view.zero_();
  }
  --buckets_[member.bucket].waiting;
  for (; sent_ < buckets_.size() && buckets_[sent_].waiting == 0; ++sent_) {
    on_host_unless_trial([this, &bucket = buckets_[sent_]] {
      bucket.wait = group_->start_all_reduce(bucket.flat, GRAFT_REDUCE_SUM);
    });
  }
}

void GradientReducer::flush() {
  for (size_t index = 0; index < members_.size(); ++index) mark_ready(index);
  armed_ = false;
}

std::vector<float> GradientReducer::used() const {
  std::vector<float> flags;
  flags.reserve(members_.size());
  for (const Member& member : members_) flags.push_back(member.parameter.grad().defined() ? 1 : 0);
  return flags;
}

void GradientReducer::wait() {
  for (Bucket& bucket : buckets_) std::exchange(bucket.wait, nullptr)();
}

void GradientReducer::assign_sums() const {
  for (const Member& member : members_) member.parameter.mutable_grad() = member.view;
}

}  // namespace graft::core
