// The classifier as transformers' AutoModelForImageClassification loads it.
#pragma once

#include "network.h"

namespace averaging {

/// The body of the hook `export_folder`. There may be fewer `names` than classes.
void export_to_hub(const Architecture& architecture, const std::vector<std::string>& names, bool multi_label,
                   const graft::MapView& own, const graft::Map& foreign, const graft::Map& files);

}  // namespace averaging
