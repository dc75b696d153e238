#include "train/saver.h"

namespace graft::core {

void Saver::save(Json state, const std::map<std::string, NamedTensors>& files, Retention retention,
                 std::function<void()> first) {
  wait();
  staging_.state = std::move(state);
  for (const auto& [file, tensors] : files) {
    Arrays& arrays = staging_.files[file];
    for (const auto& [name, tensor] : tensors) {
      const auto [entry, is_new] = arrays.try_emplace(name);
      if (is_new)
        entry->second = Array(static_cast<DType>(dtype_code(tensor.scalar_type())), tensor.sizes().vec());
      to_tensor(entry->second).copy_(tensor.detach());
    }
  }
  writing_ =
      std::async(std::launch::async, [this, retention = std::move(retention), first = std::move(first)] {
        if (first) first();
        store_.publish(staging_);
        store_.retain(retention);
      });
}

void Saver::check() {
  if (writing_.valid() && writing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready)
    writing_.get();
}

void Saver::wait() {
  if (writing_.valid()) writing_.get();
}

}  // namespace graft::core
