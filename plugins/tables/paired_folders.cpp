// paired_folders: a folder for each field, whose files pair up by their stems.
#include "table_source.h"
#include "walk.h"

namespace tables {
namespace {

/// Whether it is a note or a table, such as lie beside pictures and clips.
bool is_companion(const fs::path& name) {
  static const std::vector<std::string_view> endings =
      pieces_of("txt text md json jsonl xml csv tsv yaml yml ini log html pdf db py zip xmp caption", " ");
  const std::string ending = folded(name.extension().native());
  return folded(name.filename().native()).starts_with("licen") ||
         (!ending.empty() && std::ranges::count(endings, ending.substr(1)) > 0);
}

/// By its first folder, as in "train/17".
Part part_of(const std::string& stem) {
  const size_t slash = stem.find('/');
  const Part part = slash == std::string::npos ? Part::unstated : part_named(stem.substr(0, slash));
  return part == Part::unknown ? Part::unstated : part;
}

/// One field's files, by stem.
struct Folder {
  const PlacedField* placed;
  fs::path path;
  std::multimap<std::string, std::string> files;
};

class PairedFolders : public TableSource {
 public:
  explicit PairedFolders(const graft::Options& options)
      : PairedFolders(options, options.path("path", true, "A folder in which the fields' folders lie.")) {}

  void open(const Map& data) {
    std::vector<Folder> folders;
    for (const PlacedField& placed : layout_.fields) {
      const fs::path path = parent_ / placed.folder;
      const bool is_main = &placed == layout_.main();
      // An absolute folder is the run's own, and no part of what is to be predicted.
      const bool is_there =
          fs::is_directory(path) && !(is_unlabelled(data) && fs::path(placed.folder).is_absolute());
      if (!is_there && (is_main || !is_unlabelled(data))) {
        throw InputError("fields.", placed.field->name, ".folder is ", path.string(),
                         ", which is no folder.");
      }
      if (is_there && (placed.type != "mask" || !is_unlabelled(data))) {
        folders.insert(is_main ? folders.begin() : folders.end(),
                       {.placed = &placed, .path = path.lexically_normal()});
      }
    }
    for (Folder& folder : folders) gather(folder, folders);
    const fs::path root = folders.empty() ? fs::path() : folders.front().path;
    open_rows(data, {.root = root, .read = [&](RowSink& sink) { pair_up(folders, sink); }});
  }

 private:
  PairedFolders(const graft::Options& options, const std::string& parent)
      : TableSource(options, parent.empty() ? Origin::folders : Origin::folders_below_path),
        parent_(parent) {}

  void gather(Folder& folder, const std::vector<Folder>& all) {
    const std::string& suffix = folder.placed->suffix;
    for (const std::string& name : files_below(folder.path)) {
      const std::string stem = fs::path(name).replace_extension();
      const bool fits = stem.ends_with(suffix) && is_companion(name) != folder.placed->has_files();
      // Fields may share a folder, or one's may lie in another's.
      const bool is_anothers = std::ranges::any_of(all, [&](const Folder& other) {
        if (other.path != folder.path) {
          return other.path.native().size() > folder.path.native().size() &&
                 (folder.path / name).native().starts_with((other.path / "").native());
        }
        return &other != &folder && stem.ends_with(other.placed->suffix) &&
               is_companion(name) != other.placed->has_files() &&
               (!fits || other.placed->suffix.size() > suffix.size());
      });
      if (is_anothers) continue;
      if (fits) {
        folder.files.emplace(stem.substr(0, stem.size() - suffix.size()), name);
      } else {
        left_out_.push_back(folder.path / name);
      }
    }
  }

  static void pair_up(const std::vector<Folder>& folders, RowSink& sink) {
    const Folder& lead = folders.front();
    sink.begin_file(lead.path, "");
    for (size_t column = 0; column < sink.columns().size(); ++column) {
      if (std::ranges::none_of(folders, [&](const Folder& folder) { return folder.placed->first == column; }))
        sink.lacks(column);
    }
    std::set<std::string> stems;
    for (const Folder& folder : folders) {
      refuse_strangers(lead, folder);
      for (const auto& [stem, name] : folder.files) stems.insert(stem);
    }
    std::vector<std::string> cells(sink.columns().size());
    for (int64_t number = 0; const std::string& stem : stems) {
      ++number;
      const Part part = part_of(stem);
      try {
        for (const Folder& folder : folders) cells[folder.placed->first] = cell_for(stem, folder, lead);
      } catch (const InputError& error) {
        sink.reject(number, error.what(), part);
        continue;
      }
      sink.add(number, std::vector<Cell>(cells.begin(), cells.end()), part);
    }
  }

  /// For two folders in which nothing pairs up.
  static void refuse_strangers(const Folder& lead, const Folder& folder) {
    const std::string& field = folder.placed->field->name;
    if (folder.files.empty())
      throw InputError("fields.", field, ".folder is ", folder.path.string(), ", which has no files for it.");
    if (std::ranges::any_of(folder.files, [&](const auto& file) { return lead.files.contains(file.first); }))
      return;
    const auto& [stem, name] = *lead.files.begin();
    const auto like = folder.files.lower_bound(stem);
    const bool has_suffix = like != folder.files.end() && like->first.starts_with(stem);
    throw InputError(
        "no file in ", folder.path.string(), " has the stem of one in ", lead.path.string(), ": compare ",
        (has_suffix ? like : folder.files.begin())->second, " with ", name, '.',
        has_suffix ? str(" Set fields.", field, ".suffix=", like->first.substr(stem.size()), '.') : "");
  }

  static std::string cell_for(const std::string& stem, const Folder& folder, const Folder& lead) {
    const auto [first, end] = folder.files.equal_range(stem);
    if (first == end) throw InputError(in_quotes(stem), " has no file in ", folder.path.string());
    const fs::path file = folder.path / first->second;
    if (const auto second = std::next(first); second != end)
      throw InputError(file.string(), " and ", second->second, " have one stem");
    if (folder.placed->has_files()) return &folder == &lead ? first->second : file.string();
    const std::string text = read_whole_file(file);
    return std::string(trimmed(std::string_view(text).substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0)));
  }

  fs::path parent_;
};

}  // namespace

GRAFT_SOURCE(paired_folders, PairedFolders, "A folder for each field, such as pictures and their masks.");

}  // namespace tables
