// Puts a plugin's kernels in the place of LibTorch's own, on the CPU.
#pragma once

#include <c10/util/Exception.h>
#include <graft/abi/kernel.h>

#include <string>
#include <vector>

namespace graft::core {

/// Offers the calls of these operators to their replacements first, on this session's threads and until the
/// next call. None of those may be running an operator meanwhile.
void use_replacements(const std::vector<graft_replacement>& replacements);

/// Whether the operator of this full name has a replacement now.
bool is_replaced(const std::string& op);

/// LibTorch warns when one of its kernels is overridden, unless one of these lives.
class QuietOverrides {
  struct Silence : c10::WarningHandler {
    void process(const c10::Warning& /*warning*/) override {}
  };
  mutable Silence silence_;
  c10::WarningUtils::WarningHandlerGuard guard_{&silence_};
};

}  // namespace graft::core
