// A table of counts with named rows and columns, as text and as a picture.
#pragma once

#include <graft/graft.hpp>

namespace metrics {

struct CountTable {
  struct Axis {
    std::string title;
    std::vector<std::string> names;
  };

  /// Tab-separated.
  std::string text() const;
  /// [1, 3, H, W]. A cell is the darker, the greater its share of its row. Up to 2,500 cells have their names
  /// and counts written in.
  graft::Tensor picture() const;

  graft::Tensor counts;  ///< [rows, columns]
  Axis rows;
  Axis columns;
};

}  // namespace metrics
