// The metrics as a table in the run folder, with a row for each logged step and a column for each name.
#include <graft/graft.hpp>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <map>

namespace {

namespace fs = std::filesystem;

/// Quoted as RFC 4180 has it, and so that a spreadsheet does not take it for a formula.
std::string heading(const std::string& name) {
  std::string text = name.find_first_of("=+-@\t\r") == 0 ? "'" : "";
  for (const char letter : name) text += letter == '"' ? "\"\"" : std::string(1, letter);
  return text.find_first_of(",;\"\t\r\n") == std::string::npos ? text : '"' + text + '"';
}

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
    return -1;
  }

  void metrics(int64_t step, double /*time*/, const graft::MapView& values) {
    constexpr size_t most_waiting = 10'000;
    if (waiting_.size() >= most_waiting) flush();
    std::vector<std::string> cells;
    for (const std::string& name : values.keys()) {
      const auto [column, is_new] = columns_.try_emplace(name, columns_.size());
      if (is_new) header_ += ',' + heading(name);
      cells.resize(columns_.size());
      cells[column->second] = number_text(values.real(name));
    }
    std::string row = std::to_string(step);
    for (const std::string& cell : cells) row += ',' + cell;
    waiting_.push_back(std::move(row));
  }

  void flush() {
    if (waiting_.empty()) return;
    if (header_.size() != written_header_size_) rewrite();
    fs::resize_file(path_, written_size_);  // A write that failed may have left a part.
    std::ofstream out(path_, std::ios::app);
    for (const std::string& row : waiting_) out << padded(row);
    close(out);
    written_size_ = fs::file_size(path_);
    waiting_.clear();
  }

 private:
  std::string padded(const std::string& row) const {
    return row + std::string(columns_.size() - static_cast<size_t>(std::ranges::count(row, ',')), ',') + '\n';
  }

  void close(std::ofstream& out) const {
    out.close();
    if (!out) throw graft::Error("cannot write " + path_.string());
  }

  /// New columns go at the end, and the rows so far get empty cells in them.
  void rewrite() {
    const fs::path partial = fs::path(path_).concat(".partial");
    fs::remove(partial);
    std::ofstream out(partial);
    out << header_ << '\n';
    if (written_size_ > 0) {
      fs::resize_file(path_, written_size_);
      std::ifstream before(path_);
      before.ignore(static_cast<std::streamsize>(written_header_size_) + 1);
      for (std::string row; std::getline(before, row);) out << padded(row);
    }
    close(out);
    fs::rename(partial, path_);
    written_header_size_ = header_.size();
    written_size_ = fs::file_size(path_);
  }

  fs::path path_;
  std::map<std::string, size_t> columns_;
  std::string header_ = "step";
  std::vector<std::string> waiting_;
  size_t written_header_size_ = 0;
  uintmax_t written_size_ = 0;
};

}  // namespace

GRAFT_REPORTER(csv, Csv, "Writes the metrics as a CSV table in the run folder.");
