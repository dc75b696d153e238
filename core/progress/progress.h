// A progress bar on standard error. Where that is no terminal, it draws nothing.
#pragma once

#include <memory>
#include <string>

namespace graft::core {

class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  bool visible() const { return drawing_ != nullptr; }
  /// Whether enough time has passed to draw again.
  bool due() const;
  /// "label [===>  ] done/total note", cut to the terminal's width.
  void show(const std::string& label, int64_t done, int64_t total, const std::string& note = "");

 private:
  struct Drawing;
  std::unique_ptr<Drawing> drawing_;
};

}  // namespace graft::core
