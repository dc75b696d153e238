// SaShiMi (Goel, Gu, Donahue and Ré, arXiv:2202.09729): a U-Net of S4 blocks.
#pragma once

#include "backbone.h"

namespace diffwave {

struct SashimiOptions {
  explicit SashimiOptions(const graft::Options& options);

  int64_t width;
  int64_t blocks;
  graft::Shape pool;
  int64_t expand;
  int64_t ff_expand;
  bool unet;
  int64_t kernel_length;
  bool truncate_mel;
};

std::unique_ptr<Backbone> make_sashimi(const Scope& root, const Sizes& sizes, const SashimiOptions& options);

}  // namespace diffwave
