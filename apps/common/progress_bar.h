// A progress bar on standard error. It draws nothing unless that is a terminal.
#pragma once

#include <memory>

#include "base/progress.h"

namespace graft::core {

class ProgressBar final : public ProgressDisplay {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() override;

  bool visible() const { return drawing_ != nullptr; }
  bool due() const override;
  /// "label [===>  ] done/total note", cut to the terminal's width.
  void show(const std::string& label, int64_t done, int64_t total, const std::string& note) override;

 private:
  struct Drawing;
  std::unique_ptr<Drawing> drawing_;
};

}  // namespace graft::core
