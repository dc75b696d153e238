// The source `text`: text and JSONL files as one row of tokens, cut into samples of one length.
#include <graft/graft.hpp>

#include <chrono>
#include <format>
#include <set>

#include "documents.h"
#include "files.h"

namespace text {
namespace {

using graft::InputError;
using graft::Map;
using graft::Range;
using graft::Tokenizer;

constexpr int64_t usual_length = 256;
constexpr double usual_val_share = 0.1;

/// Says how far a long job is, now and then.
class Progress {
 public:
  explicit Progress(const std::vector<fs::path>& files) {
    for (const fs::path& file : files) total_ += fs::file_size(file);
  }

  void report(uint64_t bytes) {
    if (Clock::now() < next_) return;
    next_ = Clock::now() + std::chrono::seconds(15);
    graft::info("tokenizing ", total_ >> 20U, " MiB of text for the cache: ", 100 * bytes / total_, '%');
  }

 private:
  using Clock = std::chrono::steady_clock;
  uint64_t total_ = 0;
  Clock::time_point next_ = Clock::now() + std::chrono::seconds(2);
};

std::set<fs::path> resolved(const std::vector<fs::path>& files) {
  std::set<fs::path> targets;
  for (const fs::path& file : files) targets.insert(fs::canonical(file));
  return targets;
}

class Text {
 public:
  explicit Text(const graft::Options& options)
      : paths_(options.paths("path", "Text or JSONL files in UTF-8, or folders of them.")),
        endings_(options.texts("endings", "Of the files in folders; by default [txt, jsonl, ndjson].")),
        key_(options.text("key", "text", "Where a line of JSONL has its text.")),
        tokenizer_path_(options.path(
            "tokenizer", true, "A tokenizer.json, or a folder with one. Without it, tokens are bytes.")),
        end_of_text_(
            options.text("end_of_text", "", "The token after each document; by default the usual one.")),
        length_(options.integer("length", 0, {0, 1 << 24},
                                "A sample's tokens; 0 is the training data's, or 256.")),
        split_{.side = options.choice("split", {"all", "train", "val"}, "Which side of the text to take."),
               .val_share =
                   options.real("val_share", 0, Range::fraction(),
                                "The share of the text that is val; 0 is the training data's, or 0.1.")} {
    if (endings_.empty()) endings_ = {"txt", "jsonl", "ndjson"};
    if (length_ == 1)
      throw InputError("`length` must be at least 2, since a token is predicted from another.");
  }

  void open(const Map& data) {
    const Map training = data.section("training");
    const bool validates = training.has("end_of_text");
    if (validates) follow(training);
    if (length_ == 0) length_ = usual_length;
    if (split_.val_share == 0) split_.val_share = usual_val_share;

    const Tokenizer tokenizer(tokenizer_path_);
    if (training.has("tokenizer") && training.text("tokenizer") != tokenizer.fingerprint()) {
      throw InputError(
          "data.val has another tokenizer than the training data. Name that in data.val.tokenizer.");
    }
    const int32_t end_of_text = validates && end_of_text_.empty()
                                    ? static_cast<int32_t>(training.integer("end_of_text"))
                                    : end_token(tokenizer);
    const std::vector<fs::path> files = list_files();
    if (training.has("path.text")) check_overlap(files, training);

    const Summary summary =
        tokens_.emplace(cached_tokens(data.text("request.cache"), files, tokenizer, end_of_text), tokenizer)
            .summary();
    if (summary.tokens < length_) {
      throw InputError("the text has ", summary.tokens, " tokens",
                       split_.side == "all" ? "" : " on the side " + split_.side, ", but a sample takes ",
                       length_, ". Give more text, or lower `length`",
                       split_.side == "val" ? ", or raise `val_share`." : ".");
    }

    data.set("size", summary.tokens / length_);
    data.set("shape.tokens", graft::Shape{length_});
    data.set("tokenizer", tokenizer.fingerprint());
    data.set("vocabulary_size", tokenizer.vocabulary_size());
    data.set("largest_token", summary.largest_token);
    data.set("end_of_text", end_of_text);
    describe_text(data, summary);
    if (validates) return;
    data.set("path.text", paths_);
    data.set("path.endings", endings_);
    data.set("path.tokenizer", tokenizer.path());
  }

  void get(int64_t index, uint64_t /*seed*/, const Map& item) const {
    if (tokens_) item.set("tokens", graft::Tensor::from(tokens_->read(index * length_, length_)));
  }

 private:
  /// What validation data does not set is as for the training data.
  void follow(const Map& training) {
    if (length_ == 0) length_ = training.integers("shape.tokens").at(0);
    if (split_.val_share == 0 && training.has("val_share"))
      split_.val_share = std::stod(training.text("val_share"));
    if (tokenizer_path_.empty() && training.has("path.tokenizer"))
      tokenizer_path_ = training.text("path.tokenizer");
  }

  int32_t end_token(const Tokenizer& tokenizer) const {
    const std::optional<int32_t> id =
        end_of_text_.empty() ? tokenizer.end_of_text() : tokenizer.id_of(end_of_text_);
    if (id) return *id;
    if (!end_of_text_.empty())
      throw InputError("`end_of_text` is '", end_of_text_, "', which is none of the tokens.");
    throw InputError("the tokenizer ", tokenizer.path(),
                     " has none of the usual tokens for the end of a text. Name one in `end_of_text`.");
  }

  std::vector<fs::path> list_files() const {
    Files files = find_files(paths_, endings_);
    const std::string left_out =
        files.left_out.empty()
            ? ""
            : graft::str(" Files with other `endings` are left out: ", files.left_out.size(), ", such as ",
                         files.left_out[0].string(), '.');
    if (files.used.empty()) throw InputError("`path` has no text files.", left_out);
    if (!left_out.empty()) graft::info("Text files: ", files.used.size(), '.', left_out);
    return std::move(files.used);
  }

  /// A file may be in both sets only as the two sides of one split.
  void check_overlap(const std::vector<fs::path>& files, const Map& training) const {
    const std::string side = training.text("side");
    const bool are_opposite = side != "all" && split_.side != "all" && side != split_.side;

    std::vector<std::string> paths = training.texts("path.text");
    std::erase_if(paths,
                  [](const std::string& path) { return !fs::exists(path); });  // A checkpoint stands alone.
    const std::set<fs::path> trained = resolved(find_files(paths, training.texts("path.endings")).used);
    const std::set<fs::path> own = resolved(files);
    const auto shared =
        std::ranges::find_if(own, [&](const fs::path& file) { return trained.contains(file); });
    if (shared == own.end() && split_.side == "val" && !trained.empty()) {
      throw InputError(
          "data.val.split is val, which would take only a part of a text that is not the training text. "
          "To use all of it, set data.val.split=all; if it is the same text, name it in data.train too.");
    }
    if (shared == own.end() || (are_opposite && std::stod(training.text("val_share")) == split_.val_share))
      return;
    if (own == trained && side == split_.side) {
      graft::warn(
          "data.val is the text of data.train, so its scores flatter the model. `split: val` holds some "
          "out.");
      return;
    }
    throw InputError(
        "data.val and data.train overlap in ", shared->string(),
        ", so the scores would flatter the model. Give them files of their own, or `split: train` "
        "and `split: val` with one `val_share`.");
  }

  graft::OpenFile cached_tokens(const fs::path& cache, const std::vector<fs::path>& files,
                                const Tokenizer& tokenizer, int32_t end_of_text) const {
    constexpr int format_version = 1;
    std::string subject = std::format("{} {} {} {} {} {}", format_version, tokenizer.fingerprint(),
                                      end_of_text, split_.side, split_.val_share, key_);
    for (const auto* names : {&paths_, &endings_}) {
      for (const std::string& name : *names) subject += '\0' + name;
    }
    std::string stamp;
    for (const fs::path& file : files) stamp += file.string() + '\0' + graft::stamp_of(file);

    return graft::cached_file(cache / "text", subject, stamp, [&](std::ostream& out) {
      Progress progress(files);
      uint64_t done = 0;
      std::optional<TextFile> file;
      TokenWriter writer(tokenizer, end_of_text, out,
                         [&] { progress.report(done + (file ? file->bytes_read() : 0)); });
      for (const fs::path& path : files) {
        TextFile& current = file.emplace(path);
        if (has_ending(path, {"jsonl", "ndjson", "json"})) {
          read_json_lines(current, key_, split_, writer);
        } else {
          read_plain(current, split_, writer);
        }
        done += current.bytes_read();
      }
      writer.finish();
    });
  }

  /// A resume is refused if a string here has changed, and warns if a number has. With a split, another text
  /// or share may move what was trained on to the other side.
  void describe_text(const Map& data, const Summary& summary) const {
    data.set("side", split_.side);
    if (split_.side == "all") {
      data.set("text", static_cast<int64_t>(summary.hash >> 16U));
      return;
    }
    data.set("val_share", std::format("{}", split_.val_share));
    data.set("text", std::format("{:016x}", summary.hash));
  }

  std::vector<std::string> paths_;
  std::vector<std::string> endings_;
  std::string key_;
  std::string tokenizer_path_;
  std::string end_of_text_;
  int64_t length_;
  Split split_;
  std::optional<TokenReader> tokens_;
};

}  // namespace

GRAFT_SOURCE(text, Text,
             "Text or JSONL files as tokens, by a tokenizer.json or by bytes, packed to one length.");

}  // namespace text
