#include "report/page.h"

#include <openssl/sha.h>

#include <map>

#include "base/error.h"
#include "base/log.h"
#include "base/system.h"
#include "checkpoint/run_comparison.h"
#include "report/base64.h"
#include "report/curves.h"
#include "report/gallery.h"

namespace graft::core {
namespace {

constexpr std::string_view page_start = "<!doctype html>\n<!-- Written by graft report. -->\n";

constexpr size_t most_runs = 100;
// The runs share these evenly.
constexpr size_t buckets_of_a_page = 120'000;
constexpr uint64_t sample_bytes_of_a_page = 32'000'000;
constexpr size_t events_of_a_page = 2000;
constexpr size_t table_cells_of_a_page = 10'000;

/// A key or a value of a config, as a cell shows it.
std::string cell_text(const Json& value) {
  constexpr size_t longest = 400;
  std::string text = value.is_string() ? value.get<std::string>() : str(value);
  if (text.size() <= longest) return text;
  size_t end = longest;
  while (end > 0 && (static_cast<uint8_t>(text[end]) & 0xC0U) == 0x80U) --end;
  return text.substr(0, end) + "…";
}

/// The last parts of each folder's path: as few as tell it from the others.
std::vector<std::string> run_names(const std::vector<ReportedRun>& runs) {
  std::vector<std::string> paths;
  paths.reserve(runs.size());
  for (const ReportedRun& run : runs) paths.push_back(normal_path(run.folder.path));
  std::vector<std::string> names;
  for (const std::string& path : paths) {
    size_t start = path.rfind('/');
    const auto ends_alike = [&](const std::string& other) { return other.ends_with(path.substr(start)); };
    while (start > 0 && std::ranges::count_if(paths, ends_alike) > 1) start = path.rfind('/', start - 1);
    names.push_back(path.substr(start + 1));
  }
  return names;
}

Json event_of(const char* kind, const Json& step, const Json& settings) {
  std::vector<std::string> words;
  for (const auto& [key, value] : settings.items()) words.push_back(str(key, '=', cell_text(value)));
  return {{"kind", kind}, {"step", step}, {"text", cell_text(join(words, " "))}};
}

Json list_in(const Json& object, const char* name) {
  return object.contains(name) && object[name].is_array() ? object[name] : Json::array();
}

/// The run's changes and resumes, by step.
Json read_events(const RunFolder& run, const Json& config, size_t most, std::vector<std::string>& notes) {
  std::vector<Json> events;
  const auto has_step = [](const Json& entry) { return entry.contains("step") && entry["step"].is_number(); };
  for (const Json& resume : list_in(read_json_object(run.record()), "resumes")) {
    if (!has_step(resume)) continue;
    const Json changes = resume.value("changes", Json::object());
    Json settings = Json::object();
    for (const auto& [key, change] : changes.items()) {
      if (key != "changes" && change.contains("to")) settings[key] = change["to"];
    }
    events.push_back(event_of("resume", resume["step"], settings));
  }
  for (const Json& change : list_in(config, "changes")) {
    if (has_step(change))
      events.push_back(event_of("change", change["step"], change.value("set", Json::object())));
  }
  std::ranges::stable_sort(events, {}, [](const Json& event) { return event["step"].get<double>(); });
  if (events.size() > most) {
    notes.push_back(str("Of its ", with_commas(std::ssize(events)), " changes and resumes, the last ", most,
                        " are shown."));
    events.erase(events.begin(), events.end() - static_cast<ptrdiff_t>(most));
  }
  return events;
}

/// {rows: [[key, its value in each run or null...]], count}
Json table_of_differences(std::vector<Json> configs) {
  for (Json& config : configs) config.erase("changes");
  const Json differing = differing_keys(configs);
  Json rows = Json::array();
  for (const auto& [key, values] : differing.items()) {
    if (rows.size() == table_cells_of_a_page / configs.size()) break;
    Json row = Json::array({cell_text(key)});
    for (const Json& value : values) row.push_back(value.is_null() ? Json() : Json(cell_text(value)));
    rows.push_back(std::move(row));
  }
  return {{"rows", rows}, {"count", differing.size()}};
}

Json page_data(const std::vector<ReportedRun>& runs) {
  const std::vector<std::string> names = run_names(runs);
  std::vector<Json> configs;
  Json entries = Json::array();
  for (size_t i = 0; i < runs.size(); ++i) {
    const auto& [folder, status] = runs[i];
    std::vector<std::string> notes;
    try {
      configs.push_back(read_run_config(folder));
    } catch (const InputError& error) {
      configs.push_back(Json::object());
      notes.push_back(str("Its config is left out: ", error.what()));
    }
    Json entry = {{"name", names[i]}};
    for (const char* key : {"state", "reason", "step", "total_steps"}) entry[key] = status.value(key, Json());
    entry["curves"] = read_curves(folder.metrics(), buckets_of_a_page / runs.size(), notes);
    entry["events"] = read_events(folder, configs.back(), events_of_a_page / runs.size(), notes);
    entry["samples"] = read_gallery(folder, sample_bytes_of_a_page / runs.size(), notes);
    entry["notes"] = notes;
    entries.push_back(std::move(entry));
    for (const std::string& note : notes) log::warn(folder.path, ": ", note);
  }
  return {{"version", version()},
          {"time", wall_time()},
          {"runs", std::move(entries)},
          {"differences", table_of_differences(std::move(configs))}};
}

/// Without a '<', nothing in it can end the element that holds it.
std::string embedded_json(const Json& data) {
  std::string text;
  for (const char letter : to_text(data)) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text;
}

/// How the Content-Security-Policy names a script that may run.
std::string script_hash(const std::string& script) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(script.data()), script.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return str("'sha256-", base64(digest), '\'');
}

/// Replaces each {{name}}, and never looks into what it has put in.
std::string filled(std::string_view page, const std::map<std::string, std::string>& parts) {
  std::string text;
  for (size_t open = page.find("{{"); open != std::string_view::npos; open = page.find("{{")) {
    const size_t close = page.find("}}", open);
    text.append(page.substr(0, open)).append(parts.at(std::string(page.substr(open + 2, close - open - 2))));
    page.remove_prefix(close + 2);
  }
  return text.append(page);
}

}  // namespace

std::string report_page(const std::vector<ReportedRun>& runs) {
  if (runs.size() > most_runs)
    throw InputError("a report compares at most ", most_runs, " runs, but these are ", runs.size());
  const fs::path folder = share_folder() / "report";
  const std::string plotly = read_file(folder / "plotly.min.js");
  std::string script;
  for (const char* file : {"elements.js", "curves.js", "samples.js", "page.js"})
    script += read_file(folder / file);
  return std::string(page_start) + filled(read_file(folder / "page.html"),
                                          {{"hashes", str(script_hash(plotly), ' ', script_hash(script))},
                                           {"style", read_file(folder / "page.css")},
                                           {"data", embedded_json(page_data(runs))},
                                           {"plotly", plotly},
                                           {"script", script}});
}

bool is_report_page(const fs::path& path) {
  if (!fs::is_regular_file(path)) return false;
  const File file = File::read(path);
  return file.size() == 0 ||
         file.read_at(0, std::min<uint64_t>(file.size(), page_start.size())) == page_start;
}

}  // namespace graft::core
