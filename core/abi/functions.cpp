// The ways in which a plugin can have a function called: plainly, as a region, or as a teacher.
#include <c10/core/GradMode.h>

#include "abi/boundary.h"
#include "abi/call.h"
#include "abi/host_table.h"
#include "runtime/recompute.h"

namespace graft::core {
namespace {

void call_function(const graft_function* function, const Map* inputs, Map* outputs) {
  add_all(invoke(*given(function, "the function"), *given(inputs, "the map of inputs")), outputs);
}

std::vector<Tensor> tensors_in(const Map& map) {
  std::vector<Tensor> tensors;
  for (const auto& [key, value] : map.entries) {
    tensors.push_back(value.tensor());
    if (value.kind() == GRAFT_VALUE_TENSORS)
      std::ranges::move(borrow(value.view().as.tensors, value.view().count), std::back_inserter(tensors));
  }
  std::erase_if(tensors, [](const Tensor& tensor) { return !tensor.defined(); });
  return tensors;
}

}  // namespace

void add_functions(graft_host& host) {
  host.function_call = [](graft_function* function, const graft_map* inputs, graft_map* outputs) {
    return guarded([&] { call_function(function, inputs, outputs); });
  };
  host.region = [](graft_function* function, const graft_map* inputs, graft_map* outputs) {
    return guarded([&] {
      const Map& own = *given(inputs, "the map of inputs");
      run_region(
          tensors_in(own), [&] { call_function(function, inputs, outputs); },
          [kept = retain(function), own] { invoke(*kept, own); });
    });
  };
  host.teacher_call = [](graft_context* context, const char* network, graft_function* function,
                         const graft_map* inputs, graft_map* outputs) {
    return guarded([&] {
      const c10::AutoGradMode no_gradients(false);
      const auto action = [&] { call_function(function, inputs, outputs); };
      if (const auto& with_average = call_of(context).with_average) {
        with_average(given(network, "the network's name"), action);
      } else {
        action();
      }
    });
  };
}

}  // namespace graft::core
