#include "convolution/groups.h"

#include "host.h"

namespace cpu_kernels {

Groups::Groups(const Convolution& whole, Index groups) : whole_(whole), groups_(groups) {
  const Index narrowest = std::min(whole.x.channels, whole.y.channels) / groups;
  while (together_ < groups && (together_ * narrowest < line || groups % together_ != 0)) ++together_;
}

Convolution Groups::part(Index index, Numbers weight) const {
  Convolution conv = whole_;
  for (Images* images : {&conv.x, &conv.y}) {
    images->channels /= groups_ / together_;
    if (index > 0) images->data = images->at(0, index * images->channels);
  }
  conv.weight = weight;
  return conv;
}

void Groups::for_parts(bool reads_weight, const std::function<void(const Convolution&, Index)>& body) const {
  const Index parts = groups_ / together_;
  const Index rows = whole_.y.channels / parts;
  const Index length = whole_.x.channels / groups_ * whole_.taps();
  const auto run_part = [&](Index index) {
    const Numbers own = whole_.weight + (index * rows * length);
    if (together_ == 1) {
      body(part(index, own), index);
      return;
    }
    std::vector<float> wide(rows * together_ * length);
    const auto block_row = [&](Index row) {
      return wide.data() + (((row * together_) + (row * together_ / rows)) * length);
    };
    for (Index row = 0; reads_weight && row < rows; ++row) copy(block_row(row), own + (row * length), length);
    body(part(index, wide.data()), index);
    for (Index row = 0; !reads_weight && row < rows; ++row)
      copy(own + (row * length), block_row(row), length);
  };
  // The threads share either the parts, or each of them.
  run_tasks_for(parts >= 2 * thread_count() ? whole_.work() / parts : 0, parts, run_part);
}

void Groups::compute_y(const Algorithm& algorithm, const float* bias) const {
  const Section section(algorithm.name);
  for_parts(true, [&](const Convolution& conv, Index index) {
    algorithm.compute_y(conv, bias == nullptr ? nullptr : bias + (index * conv.y.channels));
  });
}

void Groups::compute_x(const Algorithm& algorithm, const float* bias) const {
  const Section section(algorithm.name);
  for_parts(true, [&](const Convolution& conv, Index index) {
    algorithm.compute_x(conv, bias == nullptr ? nullptr : bias + (index * conv.x.channels));
  });
}

void Groups::compute_weight(const Algorithm& algorithm) const {
  const Section section(algorithm.name);
  for_parts(false, [&](const Convolution& conv, Index /*index*/) { algorithm.compute_weight(conv); });
}

}  // namespace cpu_kernels
