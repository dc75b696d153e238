// What the host offers to kernels: its number of threads, and rows in a profile.
#pragma once

#include <graft/abi/kernel.h>

namespace cpu_kernels {

const graft_kernel_host& kernel_host();

/// While one lives, a profile counts this thread's time under its name. So tests, too, see what was chosen.
class Section {
 public:
  explicit Section(const char* name) : handle_(kernel_host().begin_section(name)) {}
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;
  ~Section() { kernel_host().end_section(handle_); }

 private:
  void* handle_;
};

}  // namespace cpu_kernels
