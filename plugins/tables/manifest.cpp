// manifest: one CSV, TSV or JSONL table, with a row for each sample.
#include "table_source.h"

namespace tables {
namespace {

class Manifest : public TableSource {
 public:
  explicit Manifest(const graft::Options& options)
      : TableSource(options, Origin::columns),
        table_(options.path("path", false,
                            "The table: CSV, TSV, or JSON Lines if it ends in .jsonl, .ndjson or .json.")),
        files_(options.path("root", true,
                            "The folder in which the table's file names start; by default its own.")),
        quoting_(options.flag(
            "quoting", true,
            "In CSV and TSV, quotation marks enclose a cell; false takes them as they stand.")) {}

  void open(const Map& data) {
    constexpr uintmax_t most_bytes_in_memory = 1 << 24;
    if (!fs::is_regular_file(table_)) throw InputError("`path` is ", table_.string(), ", which is no file.");
    const std::string ending = folded(table_.extension().string());
    if (ending == ".parquet") throw InputError(table_.string(), " is read by `source: parquet`.");
    const bool is_json = ending == ".jsonl" || ending == ".ndjson" || ending == ".json";
    Input input{.root = files_.empty() ? table_.parent_path() : files_,
                .own_folder = table_.parent_path(),
                .read = [&](RowSink& sink) {
                  is_json ? read_jsonl(table_, sink) : read_csv(table_, quoting_, sink);
                }};
    if (fs::file_size(table_) > most_bytes_in_memory) input.cached_files = {table_};
    layout_.options_read.push_back(quoting_);
    open_rows(data, input);
  }

 private:
  fs::path table_;
  fs::path files_;
  bool quoting_;
};

}  // namespace

GRAFT_SOURCE(manifest, Manifest, "A CSV, TSV or JSONL table of files, classes, numbers and texts.");

}  // namespace tables
