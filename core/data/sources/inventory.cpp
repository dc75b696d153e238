#include "data/sources/inventory.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "audio/audio.h"
#include "base/error.h"
#include "base/file.h"
#include "base/random.h"
#include "image/image.h"

namespace graft::core {
namespace {

constexpr size_t most_groups = 32;
constexpr size_t names_in_a_group = 100;
constexpr std::array<std::string_view, 4> skip_reason_names{"chosen", "companion", "foreign", "unread"};

uint64_t hash_of_start(const fs::path& path) {
  constexpr uint64_t start = 1 << 16;
  try {
    const File file = File::read(path);
    return (Key(file.size()) / file.read_at(0, std::min(file.size(), start))).bits();
  } catch (const InputError&) {
    return 0;  // It is reported as a bad sample.
  }
}

}  // namespace

SkipReason skip_reason(std::string_view name, Content content) {
  static const std::vector<std::string> companions = split(
      "txt text md rst json jsonl xml csv tsv yaml yml toml ini cfg log html htm pdf doc docx xls xlsx db "
      "sqlite cache py ipynb sh m md5 sha256 xmp aae thm url lnk cls lab lst list textgrid phn wrd idx "
      "index parquet",
      ' ');
  static const std::vector<std::string> foreign = split(
      "mp4 mov avi mkv webm m4v mts 3gp mpg wmv zip tar gz tgz 7z rar npy npz pt pth pkl mat h5 "
      "safetensors svg mid midi",
      ' ');
  const std::string ending = ending_of(name);
  const std::string file = lower_case(std::string(name.substr(name.rfind('/') + 1)));
  if (std::ranges::count(companions, ending) > 0 || file.starts_with("readme") || file.starts_with("licen"))
    return SkipReason::companion;
  const bool other_medium =
      content == Content::images ? has_audio_extension(name) : has_image_extension(name);
  return other_medium || std::ranges::count(foreign, ending) > 0 ? SkipReason::foreign : SkipReason::unread;
}

SkippedFiles::Group& SkippedFiles::group(std::string what, SkipReason reason) {
  if (groups_.size() >= most_groups && !groups_.contains({reason, what})) what = "of other kinds";
  return groups_[{reason, what}];
}

void SkippedFiles::add(std::string_view name, const std::string& what, SkipReason reason) {
  Group& same = group(what, reason);
  ++same.count;
  if (same.names.size() < names_in_a_group) same.names.emplace_back(name);
}

void SkippedFiles::add_by_ending(std::string_view name, SkipReason reason) {
  const std::string ending = ending_of(name);
  add(name, ending.empty() ? "without an ending" : "ending in ." + ending, reason);
}

void SkippedFiles::add_all(const Json& saved, const std::string& prefix) {
  for (const Json& other : saved) {
    const auto kind =
        std::ranges::find(skip_reason_names, other.at("kind").get<std::string>()) - skip_reason_names.begin();
    Group& same = group(other.at("why"), static_cast<SkipReason>(kind));
    same.count += other.at("count").get<int64_t>();
    for (const Json& name : other.at("files")) {
      if (same.names.size() < names_in_a_group) same.names.push_back(prefix + name.get<std::string>());
    }
  }
}

int64_t SkippedFiles::count(SkipReason reason) const {
  int64_t sum = 0;
  for (const auto& [group, files] : groups_) sum += group.first == reason ? files.count : 0;
  return sum;
}

std::string SkippedFiles::text(std::initializer_list<SkipReason> kinds) const {
  constexpr size_t shown = 3;
  std::vector<std::string> parts;
  for (const auto& [reason, files] : groups_) {
    if (std::ranges::count(kinds, reason.first) == 0) continue;
    const auto some = std::span(files.names).first(std::min(shown, files.names.size()));
    parts.push_back(str(with_commas(files.count), ' ', reason.second, " (", join(some),
                        files.count > std::ssize(some) ? ", ...)" : ")"));
  }
  return join(parts, "; ");
}

Json SkippedFiles::save() const {
  Json list = Json::array();
  for (const auto& [reason, files] : groups_) {
    list.push_back({{"why", reason.second},
                    {"kind", skip_reason_names.at(static_cast<size_t>(reason.first))},
                    {"count", files.count},
                    {"files", files.names}});
  }
  return list;
}

void Inventory::use(std::string_view relative, uint64_t identity) {
  names_.add(relative);
  identities_.push_back(identity);
}

void Inventory::use(const fs::path& path) { use(path.string(), identity_of(path)); }

void Inventory::use_row(uint64_t key, uint64_t label, uint64_t identity) {
  rows_.push_back({key ^ label, key});
  identities_.push_back(identity);
}

void Inventory::filter(const std::function<bool(size_t)>& keep, const std::string& what) {
  const StringList names = std::exchange(names_, {});
  const std::vector<uint64_t> identities = std::exchange(identities_, {});
  for (size_t i = 0; i < names.size(); ++i) {
    if (keep(i)) {
      use(names[i], identities[i]);
    } else {
      left_out.add(names[i], what, SkipReason::chosen);
    }
  }
}

Array Inventory::fingerprints() const {
  constexpr uint64_t files_read = 512;
  // The choice goes by the name, so that it stays much the same while a folder grows.
  const uint64_t chosen_below = UINT64_MAX / std::max<uint64_t>(size() / files_read, 1);
  const Array table(DType::i64, {static_cast<int64_t>(size()), 2});
  auto cell = table.as<uint64_t>().begin();
  for (const auto& row : rows_) cell = std::ranges::copy(row, cell).out;
  for (size_t i = 0; i < names_.size(); ++i) {
    const std::string_view known_as = root.empty() ? name(i).substr(name(i).rfind('/') + 1) : name(i);
    const uint64_t hash = (Key(0) / "name" / known_as).bits();
    *cell++ = hash;
    *cell++ = hash <= chosen_below ? hash_of_start(path(i)) : 0;
  }
  return table;
}

std::optional<size_t> Inventory::first_row_among(const Array& fingerprints) const {
  std::vector<uint64_t> keys;
  for (const auto& [with_class, key] : fingerprints.as<std::array<uint64_t, 2>>()) keys.push_back(key);
  std::ranges::sort(keys);
  const auto found =
      std::ranges::find_if(rows_, [&](const auto& row) { return std::ranges::binary_search(keys, row[1]); });
  return found == rows_.end() ? std::nullopt : std::optional(static_cast<size_t>(found - rows_.begin()));
}

std::vector<fs::path> take_from_folder(const fs::path& folder,
                                       const std::function<bool(const std::string&)>& wanted,
                                       std::optional<SkipReason> other, Inventory& inventory) {
  std::vector<fs::path> taken;
  for (const fs::path& entry : list_folder(folder)) {
    const std::string name = entry.filename();
    if (is_hidden(name)) {
      inventory.left_out.add(name, "hidden", SkipReason::chosen);
    } else if (fs::is_directory(entry)) {
      inventory.left_out.add(name + '/', "that are folders", other.value_or(SkipReason::foreign));
    } else if (wanted(lower_case(name))) {
      inventory.use(taken.emplace_back(entry));
    } else if (lower_case(name) != "classes.txt") {
      inventory.left_out.add_by_ending(name, other.value_or(skip_reason(name, Content::tensors)));
    }
  }
  return taken;
}

}  // namespace graft::core
