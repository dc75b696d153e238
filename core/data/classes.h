// Class names, and matching them by name: between data sets, runs and weights.
#pragma once

#include <optional>

#include "base/text.h"
#include "tensor/array.h"

namespace graft::core {

/// In label order.
using ClassNames = std::vector<std::string>;

/// "0", "1", ..., for classes that have no names.
ClassNames numbered_classes(int64_t count);
bool are_numbered(const ClassNames& names);

/// The text itself if it is UTF-8; else it is taken for Latin-1.
std::string class_name(std::string_view bytes);

/// The lines of a file that are not blank, trimmed. It must name at least `count` classes.
ClassNames read_class_names(const fs::path& file, int64_t count);

/// Those of the folder's classes.txt, or numbers if it has none.
ClassNames class_names_in(const fs::path& folder, int64_t count);

/// For each of `own`, its place among `known`, or -1. A name that is not there as it is may differ in
/// case and separators, or be one of an entry's synonyms ("tabby, tabby cat"), if only one entry fits.
std::vector<int64_t> find_classes(const ClassNames& own, const ClassNames& known);

/// How a source's labels become the model's.
struct ClassMap {
  ClassNames names;             ///< The model's.
  std::vector<int64_t> labels;  ///< By the source's label; empty if they stay.

  /// A class number, a mask of them, or a probability for each class.
  Array apply(const Array& label) const;
};

/// Empty unless `known` has every class of `own`. Where one side has only numbers, those decide;
/// `stores_numbers` says that the labels of `own` are the data's, and not places in a sorted listing.
std::optional<ClassMap> match_classes(const ClassNames& own, bool stores_numbers, const ClassNames& known);

/// Those of `own` that `known` lacks.
ClassNames unknown_classes(const ClassNames& own, const ClassNames& known);

}  // namespace graft::core
