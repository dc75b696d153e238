// The loss that a model has computed itself.
#include "common.h"

namespace losses {
namespace {

struct Identity {
  static constexpr std::array kinds{GRAFT_SLOT_VALUE};

  static graft::Tensor loss(const graft::Context& /*context*/, const graft::Slot& slot) {
    return field(slot, "value").mean();
  }
};

}  // namespace

GRAFT_LOSS(value, Identity, "The scalar that the model computed itself.");

}  // namespace losses
