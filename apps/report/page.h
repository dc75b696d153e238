// The page of `graft report`: the files in page/, plotly.js and the runs' data, as one file.
#pragma once

#include <nlohmann/json.hpp>

#include "checkpoint/run_folder.h"

namespace graft::core {

struct ReportedRun {
  RunFolder folder;
  Json status;  ///< As `graft status --json` prints it.
};

/// However long the runs are, its size is bounded. What is damaged in a run is left out, with a warning and a
/// note on the page.
std::string report_page(const std::vector<ReportedRun>& runs);

/// Whether the file begins as such a page does, or is empty.
bool is_report_page(const fs::path& path);

}  // namespace graft::core
