#include "plugin/kernel.h"

#include "abi/boundary.h"

namespace graft::core {

std::vector<graft_replacement> replacements_of(const Component& component) {
  const graft_kernel hooks = read_sized(static_cast<const graft_kernel*>(component.hooks));
  std::vector<graft_replacement> all;
  while (const graft_replacement* next = given(hooks.replacement, "a kernel's `replacement`")(all.size())) {
    all.push_back(read_sized(next));
    given(all.back().op, "a replacement's `op`");
    given(all.back().run, "a replacement's `run`");
  }
  return all;
}

void use_kernels(Registry& registry, const std::string& name) {
  use_replacements(name == "none" ? std::vector<graft_replacement>()
                                  : replacements_of(registry.load("kernel", name)));
}

std::string kernel_help(const Component& component) {
  std::vector<std::string> operators;
  for (const graft_replacement& replacement : replacements_of(component))
    operators.emplace_back(replacement.op);
  return str(read_string(read_sized(static_cast<const graft_kernel*>(component.hooks)).help),
             " On this processor it replaces ", operators.empty() ? "nothing" : join(operators), ".");
}

}  // namespace graft::core
