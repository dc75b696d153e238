#include "embed/results.h"

#include <ATen/ops/scalar_tensor.h>

#include "base/error.h"
#include "embed/dlpack.h"

using namespace graft::core;  // NOLINT(google-build-using-namespace): the struct is C's, and global.

namespace {

graft_results::Entry& new_entry(graft_results& results, const std::string& name, uint32_t kind) {
  graft_results::Entry& entry = results.entries.emplace_back(name);
  entry.result = {.struct_size = sizeof entry.result,
                  .kind = kind,
                  .name = entry.name.c_str(),
                  .number = std::numeric_limits<double>::quiet_NaN()};
  return entry;
}

}  // namespace

void graft_results::add(const std::string& name, at::Tensor tensor) {
  const bool is_alone =
      tensor.use_count() == 1 && tensor.storage().use_count() == 1 && tensor.storage().allocator() != nullptr;
  if (!is_alone || !tensor.is_contiguous() || tensor.is_conj() || tensor.is_neg())
    tensor = tensor.clone(at::MemoryFormat::Contiguous);
  Entry& entry = new_entry(*this, name, GRAFT_ARTEFACT_TENSOR);
  entry.tensor = std::move(tensor);
  entry.view = to_dlpack(entry.tensor);
  entry.result.tensor = &entry.view;
  if (entry.tensor.dim() == 0 && !entry.tensor.is_complex())
    entry.result.number = entry.tensor.item<double>();
}

void graft_results::add(const std::string& name, double number) {
  add(name, at::scalar_tensor(number, at::kDouble));
}

void graft_results::add(const std::string& name, const std::string& text) {
  Entry& entry = new_entry(*this, name, GRAFT_ARTEFACT_TEXT);
  entry.text = text;
  entry.result.text = entry.text.c_str();
}

void graft_results::add(const Artefact& artefact) {
  if (artefact.kind == Artefact::Kind::text) {
    add(artefact.name, artefact.text);
    return;
  }
  add(artefact.name, to_tensor(artefact.array));
  entries.back().result.kind = static_cast<uint32_t>(artefact.kind);
  entries.back().result.sample_rate = artefact.sample_rate;
}

DLManagedTensorVersioned* graft_results::share(size_t index) const {
  if (index >= entries.size() || !entries[index].tensor.defined())
    throw InputError("result ", index, " of ", entries.size(), " is no tensor");
  struct Shared {
    Tensor tensor;
    DLManagedTensorVersioned managed;
  };
  const auto release = [](DLManagedTensorVersioned* self) { delete static_cast<Shared*>(self->manager_ctx); };
  auto* const shared = new Shared{entries[index].tensor,
                                  {.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
                                   .deleter = release,
                                   .dl_tensor = entries[index].view}};
  shared->managed.manager_ctx = shared;
  return &shared->managed;
}
