#include "eval/batch_artefacts.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.h"

namespace graft::core {

void BatchArtefacts::operator()(const Artefact& artefact, const std::string& part) {
  constexpr int64_t separate_batches = 16;
  if (!sink_) return;
  if (std::exchange(part_, part) != part) ++batches_;
  if (batches_ <= separate_batches) {
    sink_(artefact, part);
  } else if (artefact.kind == Artefact::Kind::text) {
    const auto [entry, is_first] = joined_.try_emplace(artefact.label(), Joined{artefact, part});
    if (!is_first) entry->second.artefact.text += artefact.text;
  } else if (artefact.kind == Artefact::Kind::tensor) {
    const Array copy(artefact.array.dtype(),
                     artefact.array.shape().empty() ? Shape{1} : artefact.array.shape());
    if (copy.bytes() > 0) std::memcpy(copy.data(), artefact.array.data(), copy.bytes());
    const std::string kind =
        str(artefact.label(), ' ', dtype_name(copy.dtype()), join(std::span(copy.shape()).subspan(1)));
    joined_.try_emplace(kind, Joined{artefact, part}).first->second.arrays.push_back(copy);
  }
}

void BatchArtefacts::flush() {
  for (auto& [kind, joined] : std::exchange(joined_, {})) {
    if (!joined.arrays.empty()) {
      Shape shape = joined.arrays.front().shape();
      shape[0] = 0;
      for (const Array& array : joined.arrays) shape[0] += array.shape()[0];
      joined.artefact.array = Array(joined.arrays.front().dtype(), shape);
      auto next = joined.artefact.array.as<char>().begin();
      for (const Array& array : joined.arrays) next = std::ranges::copy(array.as<char>(), next).out;
    }
    sink_(joined.artefact, joined.part);
  }
}

}  // namespace graft::core
