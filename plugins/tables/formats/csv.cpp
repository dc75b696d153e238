// CSV and TSV, by Arrow's parser. The names of the wanted columns show where the header is, and what
// separates its cells.
#include <arrow/csv/parser.h>
#include <graft/cpp/cache.hpp>

#include <algorithm>
#include <map>

#include "reading.h"

namespace tables {
namespace {

constexpr size_t block_bytes = 1 << 20;
constexpr size_t longest_row = 1 << 26;

arrow::csv::ParseOptions dialect(char separator, bool quoting) {
  arrow::csv::ParseOptions options;
  options.delimiter = separator;
  options.quoting = quoting;
  options.newlines_in_values = true;
  options.ignore_empty_lines = false;  // They count as lines.
  return options;
}

std::vector<std::string> split_row(std::string_view text, char separator, bool quoting = true) {
  arrow::csv::BlockParser parser(dialect(separator, quoting), -1, -1, 1);
  std::vector<std::string> cells;
  if (uint32_t used = 0; !parser.ParseFinal(text, &used).ok() || parser.num_rows() == 0) return cells;
  std::ignore = parser.VisitLastRow([&](const uint8_t* data, uint32_t size, bool /*quoted*/) {
    cells.emplace_back(reinterpret_cast<const char*>(data), size);
    return arrow::Status::OK();
  });
  return cells;
}

int64_t line_breaks(std::string_view text) {
  const int64_t feeds = std::ranges::count(text, '\n');
  return feeds > 0 ? feeds : std::ranges::count(text, '\r');
}

bool is_blank(Cell cell) { return trimmed(cell).empty(); }

/// The first quotation mark that opens a cell of several lines which no other closes properly. The parser
/// would take the rows after it for that cell. `rows` are whole ones.
size_t find_stray_quote(std::string_view rows, char separator) {
  constexpr size_t none = std::string_view::npos;
  const auto is_border = [&](char letter) { return letter == separator || letter == '\n' || letter == '\r'; };
  for (size_t open = rows.find('"'); open != none; open = rows.find('"', open + 1)) {
    if (open > 0 && !is_border(rows[open - 1])) continue;
    size_t close = rows.find('"', open + 1);
    while (close != none && rows.substr(close).starts_with("\"\"")) close = rows.find('"', close + 2);
    const bool is_proper = close != none && (close + 1 == rows.size() || is_border(rows[close + 1]));
    if (!is_proper && line_breaks(trimmed(rows.substr(open, close - open))) > 0) return open;
    if (close == none) break;
    open = close;
  }
  return none;
}

struct Header {
  std::vector<std::string> names;
  char separator = ',';
  int64_t line = 1;
  size_t end = 0;  ///< Where the rows begin.
};

/// The first of the top lines with the most wanted columns. Of those that have none, the widest.
Header find_header(std::string_view start, const std::vector<Column>& columns) {
  constexpr int64_t most_lines = 100;
  Header best;
  std::pair<int64_t, size_t> best_score{-1, 0};
  size_t begin = start.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  for (int64_t line = 1; line <= most_lines && begin < start.size(); ++line) {
    const size_t end = std::min(start.find_first_of("\r\n", begin), start.size());
    const size_t next = std::min(end + (start.substr(end).starts_with("\r\n") ? 2 : 1), start.size());
    for (const char separator : {',', ';', '\t', '|'}) {
      std::vector<std::string> names = split_row(start.substr(begin, end - begin), separator);
      for (std::string& name : names) name = std::string(trimmed(name));
      const int64_t found = std::ranges::count_if(
          columns, [&](const Column& column) { return find_name(names, column.name).has_value(); });
      const std::pair score{
          found, found == 0 ? names.size() - static_cast<size_t>(std::ranges::count(names, "")) : 0};
      if (score <= best_score) continue;
      best_score = score;
      best = {.names = std::move(names), .separator = separator, .line = line, .end = next};
    }
    begin = next;
  }
  return best;
}

class CsvRows {
 public:
  CsvRows(const fs::path& file, Header header, bool quoting, RowSink& sink)
      : file_(file.string()),
        header_(std::move(header)),
        places_(match_columns(sink, header_.names, str(file_, ", line ", header_.line))),
        quoting_(quoting),
        sink_(&sink),
        line_(header_.line + 1),
        wanted_(places_.size()) {}

  /// Returns how much of the text made whole rows.
  size_t parse(std::string_view text, bool is_last) {
    const size_t width = header_.names.size();
    std::map<int64_t, std::string> uneven;  // By their number among the block's rows, from 1.
    arrow::csv::ParseOptions options = dialect(header_.separator, quoting_);
    options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
      uneven[row.number] = row.text;
      return arrow::csv::InvalidRowResult::Skip;
    };
    arrow::csv::BlockParser parser(options, static_cast<int32_t>(width), 1,
                                   static_cast<int32_t>(std::max<size_t>(block_bytes / width, 1)));
    uint32_t used = 0;
    if (const arrow::Status status = is_last ? parser.ParseFinal(text, &used) : parser.Parse(text, &used);
        !status.ok())
      throw InputError(file_, ", from line ", line_, ": ", status.message());
    if (const size_t stray =
            quoting_ ? find_stray_quote(text.substr(0, used), header_.separator) : std::string_view::npos;
        stray != std::string_view::npos) {
      throw InputError(file_, ", line ", line_ + line_breaks(text.substr(0, stray)),
                       ": a quotation mark is not closed, so the rows after it would be lost. If the table's "
                       "quotation marks are part of its texts, set quoting=false.");
    }

    cells_.resize(width * static_cast<size_t>(parser.num_rows()));
    for (size_t column = 0; column < width; ++column) {
      size_t place = column;
      std::ignore = parser.VisitColumn(static_cast<int32_t>(column),
                                       [&](const uint8_t* data, uint32_t size, bool /*quoted*/) {
                                         cells_[place] = {reinterpret_cast<const char*>(data), size};
                                         place += width;
                                         return arrow::Status::OK();
                                       });
    }
    Cells rest = cells_;
    for (int64_t number = 1; number <= parser.total_num_rows(); ++number) {
      if (const auto found = uneven.find(number); found != uneven.end()) {
        const std::vector<std::string> cells = split_row(found->second, header_.separator, quoting_);
        take(std::vector<Cell>(cells.begin(), cells.end()));
      } else {
        take(rest.first(width));
        rest = rest.subspan(width);
      }
    }
    return used;
  }

  [[noreturn]] void refuse_long_row() const {
    throw InputError(file_, ", line ", line_, ": the row is past the limit of ", longest_row >> 20,
                     " MiB; is a quotation mark not closed?");
  }

 private:
  void take(Cells row) {
    const int64_t line = line_++;
    for (const Cell cell : row) line_ += line_breaks(cell);
    if (std::ranges::all_of(row, is_blank)) return;
    // Tables that were joined repeat their header.
    if (std::ranges::equal(row, header_.names, {}, trimmed)) return;

    // Empty cells at the end of a row may be left out, or be too many.
    bool fits = std::ranges::all_of(row.subspan(std::min(row.size(), header_.names.size())), is_blank);
    for (size_t i = 0; i < places_.size(); ++i) {
      const std::optional<size_t>& place = places_[i];
      fits = fits && (!place || *place < row.size() || sink_->columns()[i].may_be_cut_off);
      wanted_[i] = place && *place < row.size() ? row[*place] : Cell();
    }
    if (fits) {
      sink_->add(line, wanted_, Part::unstated);
    } else {
      sink_->reject(line,
                    str("it has ", row.size(), row.size() == 1 ? " cell" : " cells", ", but the header has ",
                        header_.names.size()),
                    Part::unstated);
    }
  }

  std::string file_;
  Header header_;
  std::vector<std::optional<size_t>> places_;
  bool quoting_;
  RowSink* sink_;
  int64_t line_;  ///< Of the next row.
  std::vector<Cell> cells_;
  std::vector<Cell> wanted_;
};

}  // namespace

void read_csv(const fs::path& file, bool quoting, RowSink& sink) {
  const graft::OpenFile in(file);
  const uint64_t size = in.size();
  std::string text;
  const auto read = [&](uint64_t offset, size_t bytes) {
    text.resize(std::min<uint64_t>(bytes, size - offset));
    in.read(offset, text.data(), text.size());
  };
  read(0, block_bytes);
  if (trimmed(text).empty()) throw InputError(file.string(), " is empty.");
  if (text.find('\0') != std::string::npos) {
    throw InputError(file.string(),
                     " is not UTF-8 text. If it is a workbook, or in UTF-16, save it as CSV in UTF-8.");
  }
  Header header = find_header(text, sink.columns());
  uint64_t offset = header.end;
  sink.begin_file(file, "line");
  CsvRows rows(file, std::move(header), quoting, sink);
  for (size_t bytes = block_bytes; offset < size;) {
    read(offset, bytes);
    const bool is_last = offset + text.size() == size;
    if (!is_last && text.ends_with('\r')) text.pop_back();  // Its line feed would count as another line.
    const size_t used = rows.parse(text, is_last);
    if (used == 0 && (is_last || bytes >= longest_row)) rows.refuse_long_row();
    bytes = used == 0 ? 2 * bytes : block_bytes;
    offset += used;
  }
}

}  // namespace tables
