// From noise to audio.
#pragma once

#include "backbone.h"
#include "diffusion.h"

namespace diffwave {

class Sampler {
 public:
  /// Reads the `sample` section.
  Sampler(const graft::Options& options, const Schedule& schedule);

  /// Logs the steps that the fast sampler visits.
  void describe() const;
  /// Audio [count, 1, length], for a mel [count, bands, F] or an undefined one.
  Tensor operator()(const graft::Context& context, const Backbone& network, const Tensor& mel, int64_t count,
                    int64_t length) const;

 private:
  bool fast_;
  std::vector<ReverseStep> path_;
  int64_t chunk_;
};

}  // namespace diffwave
