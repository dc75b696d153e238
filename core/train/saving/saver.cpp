#include "train/saving/saver.h"

#include <utility>

#include "base/session_local.h"

namespace graft::core {

void Saver::save(CheckpointState state, const std::map<std::string, NamedTensors>& files, Retention retention,
                 std::function<void()> before_write) {
  wait();
  staging_.state = std::move(state);
  // A swap of losses takes tensors away, and may bring others under their names.
  std::map<std::string, Arrays> before = std::exchange(staging_.files, {});
  for (const auto& [file, tensors] : files) {
    Arrays& arrays = staging_.files[file];
    for (const auto& [name, tensor] : tensors) {
      const auto dtype = static_cast<DType>(dtype_code(tensor.scalar_type()));
      const auto kept = before[file].extract(name);
      const bool fits = kept && kept.mapped().dtype() == dtype && kept.mapped().shape() == tensor.sizes();
      arrays[name] = fits ? kept.mapped() : Array(dtype, tensor.sizes().vec());
      to_tensor(arrays[name]).copy_(tensor.detach());
    }
  }
  writing_ = std::async(std::launch::async, in_this_session([this, retention = std::move(retention),
                                                             before_write = std::move(before_write)] {
                          if (before_write) before_write();
                          store_.publish(staging_);
                          store_.retain(retention);
                        }));
}

void Saver::check() {
  if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    writing_.get();
}

void Saver::wait() {
  if (writing_.valid()) writing_.get();
}

}  // namespace graft::core
