#include "report/picture_folder.h"

#include <algorithm>

#include "base/file.h"

namespace graft::core {
namespace {

/// It holds the table's name, and is written after the pictures.
constexpr const char* picture_folder_mark = ".graft-predictions";

fs::path hidden_beside(const fs::path& path, const char* ending) {
  return path.parent_path() / str('.', path.filename(), ending);
}

}  // namespace

bool PictureFolder::is_earlier_result(const fs::path& path) {
  if (!fs::is_directory(fs::symlink_status(path))) return false;
  if (!fs::exists(path / picture_folder_mark)) return fs::is_empty(path);
  const fs::file_time_type written = fs::last_write_time(path / picture_folder_mark);
  return std::ranges::all_of(fs::directory_iterator(path), [&](const fs::directory_entry& entry) {
    if (!entry.is_regular_file()) return false;
    // File managers leave hidden files of their own in a folder that has been looked at.
    if (entry.path().extension() != ".png") return entry.path().filename().string().starts_with('.');
    return entry.last_write_time() <= written;
  });
}

fs::path PictureFolder::table_of(const fs::path& path) {
  const fs::path mark = path / picture_folder_mark;
  return fs::is_regular_file(mark) ? path.parent_path() / read_file(mark) : fs::path();
}

PictureFolder::PictureFolder(fs::path path, fs::path table, int64_t threads)
    : path_(std::move(path)),
      table_(std::move(table)),
      partial_(hidden_beside(path_, ".partial")),
      threads_(static_cast<size_t>(std::max<int64_t>(threads, 1))) {
  fs::remove_all(partial_);
  make_folder(partial_);
}

PictureFolder::~PictureFolder() {
  writing_.clear();
  std::error_code ignored;
  fs::remove_all(partial_, ignored);
}

/// The folder itself knows which names are taken, so none is kept in memory.
std::string PictureFolder::reserve_name(const std::string& input) {
  constexpr size_t longest = 180;
  ++count_;
  std::string stem = fs::path(input).replace_extension();
  std::ranges::replace(stem, '/', '-');
  if (stem.empty() || stem.size() > longest) stem = std::to_string(count_);
  while (fs::exists(partial_ / (stem + ".png"))) stem += '~' + std::to_string(count_);
  File::create(partial_ / (stem + ".png"));
  return stem + ".png";
}

std::vector<std::string> PictureFolder::add(const std::vector<std::string>& inputs,
                                            std::function<std::string(int64_t)> encode) {
  std::vector<fs::path> files;
  std::vector<std::string> paths;
  for (const std::string& input : inputs) {
    const std::string name = reserve_name(input);
    files.push_back(partial_ / name);
    paths.push_back(path_.filename() / name);
  }
  wait_for_all_but(threads_ - 1);
  writing_.push_back(std::async(std::launch::async, [files = std::move(files), encode = std::move(encode)] {
    for (int64_t row = 0; const fs::path& path : files) {
      File file = File::append(path);
      file.write(encode(row++));
      file.close();
    }
  }));
  return paths;
}

void PictureFolder::wait_for_all_but(size_t batches) {
  for (; writing_.size() > batches; writing_.pop_front()) writing_.front().get();
}

void PictureFolder::finish() {
  wait_for_all_but(0);
  write_file(partial_ / picture_folder_mark, table_.filename().string());
}

void PictureFolder::commit() {
  const fs::path earlier = hidden_beside(path_, ".earlier");
  fs::remove_all(earlier);
  if (fs::exists(path_)) move_path(path_, earlier);
  move_path(partial_, path_);
  // The destructor removes it, which may take long, once the table is in place too.
  partial_ = earlier;
}

}  // namespace graft::core
