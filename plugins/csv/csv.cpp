// The metrics as a table in the run folder, with a row for each logged step and a column for each name.
#include <graft/cpp/spreadsheet.hpp>
#include <graft/graft.hpp>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <map>

namespace {

namespace fs = std::filesystem;

std::string number_text(double number) {
  std::array<char, 32> digits{};
  return std::isnan(number)
             ? "NaN"
             : std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

class Csv {
 public:
  explicit Csv(const graft::Options& options)
      : path_(options.text("file", "metrics.csv", "Its name in the run folder.")) {
    if (path_.has_parent_path() || path_.extension() != ".csv")
      throw graft::InputError("file must be a name that ends in .csv, without a folder.");
  }

  /// Each job writes the table anew, from the run's whole history.
  int64_t start(const graft::MapView& run) {
    path_ = run.text("folder") / path_.filename();
    fs::remove(partial());
    rows_.open(partial(), std::ios::in | std::ios::out | std::ios::trunc);
    check(rows_);
    fs::remove(partial());
    return -1;
  }

  void metrics(int64_t step, double /*time*/, const graft::MapView& values) {
    constexpr size_t most_waiting = 10'000;
    if (waiting_.size() >= most_waiting) flush();
    std::vector<std::string> cells;
    for (const std::string& name : values.keys()) {
      const auto [column, is_new] = columns_.try_emplace(name, columns_.size());
      if (is_new) header_ += ',' + graft::spreadsheet_cell(name);
      cells.resize(columns_.size());
      cells[column->second] = number_text(values.real(name));
    }
    std::string row = std::to_string(step);
    for (const std::string& cell : cells) row += ',' + cell;
    waiting_.push_back(std::move(row));
  }

  void flush() {
    const bool is_as_written = header_ == written_header_ && stamp() == written_stamp_;
    if (is_as_written && waiting_.empty()) return;
    rows_.clear();
    rows_.seekp(rows_end_);
    for (const std::string& row : waiting_) rows_ << row << '\n';
    check(rows_.flush());
    const std::streampos end = rows_.tellp();
    if (is_as_written) {
      write_rows(std::ofstream(path_, std::ios::app), rows_end_, end);
    } else {
      rewrite(end);
    }
    written_header_ = header_;
    written_stamp_ = stamp();
    rows_end_ = end;
    waiting_.clear();
  }

 private:
  using Stamp = std::pair<uintmax_t, fs::file_time_type>;

  /// It changes if a spreadsheet saves the table, if that is removed, and if a write fails halfway.
  Stamp stamp() const {
    std::error_code missing;
    return {fs::file_size(path_, missing), fs::last_write_time(path_, missing)};
  }

  fs::path partial() const { return fs::path(path_).concat(".partial"); }

  std::string padded(const std::string& row) const {
    return row + std::string(columns_.size() - static_cast<size_t>(std::ranges::count(row, ',')), ',') + '\n';
  }

  void check(const std::ios& stream) const {
    if (!stream) throw graft::Error("cannot write " + path_.string());
  }

  void write_rows(std::ofstream out, std::streampos start, std::streampos end) {
    rows_.seekg(start);
    std::string row;
    for (std::streamoff left = end - start; left > 0 && std::getline(rows_, row); left -= std::ssize(row) + 1)
      out << padded(row);
    out.close();
    check(out);
    check(rows_);
  }

  /// New columns go at the end, and the rows so far get empty cells in them.
  void rewrite(std::streampos end) {
    fs::remove(partial());
    std::ofstream out(partial());
    out << header_ << '\n';
    write_rows(std::move(out), 0, end);
    fs::rename(partial(), path_);
  }

  fs::path path_;
  std::map<std::string, size_t> columns_;
  std::string header_ = "step";
  std::vector<std::string> waiting_;
  std::fstream rows_;  ///< A copy of the rows in a file without a name, so that the table is never read back.
  std::streampos rows_end_ = 0;
  std::string written_header_;
  Stamp written_stamp_;
};

}  // namespace

GRAFT_REPORTER(csv, Csv, "Writes the metrics as a CSV table in the run folder.");
