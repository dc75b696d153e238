// LibTorch has one set of flags and generators for the whole process, which a program that embeds graft may
// use too, as do its other sessions.
#pragma once

#include <ATen/core/Generator.h>
#include <c10/util/Exception.h>

#include "tensor/tensor.h"

namespace graft::core {

/// The flags that set_up_device() changes, and the default type.
struct GlobalSettings {
  static GlobalSettings current();
  void apply() const;

  caffe2::TypeMeta default_type;
  bool deterministic;
  bool only_warns;
  bool fills_new_memory;
  // Only read and set where there is a GPU.
  bool cudnn_benchmark;
  bool cudnn_deterministic;
  bool cublas_tf32;
  bool cudnn_tf32;
};

/// While it lives, the flags, the number of threads and the current GPU are as this session left them, and
/// LibTorch's warnings go to its log. Afterwards, the flags and the generators are as they were found.
class BorrowedSettings {
 public:
  BorrowedSettings();
  BorrowedSettings(const BorrowedSettings&) = delete;
  BorrowedSettings& operator=(const BorrowedSettings&) = delete;
  ~BorrowedSettings();

 private:
  struct WarningsToLog : c10::WarningHandler {
    void process(const c10::Warning& warning) override;
  };

  GlobalSettings found_ = GlobalSettings::current();
  std::vector<std::pair<at::Generator, Tensor>> generators_;
  WarningsToLog to_log_;
  c10::WarningUtils::WarningHandlerGuard warnings_{&to_log_};
};

/// Sets how many threads compute for this session.
void set_compute_threads(int threads);

}  // namespace graft::core
