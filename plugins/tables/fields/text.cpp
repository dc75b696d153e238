// The type `text`: int64 tokens, with "<field>_mask", which is 1 for a token and 0 for padding.
#include "fields/field.h"
#include "tokenizer/tokenizer.h"

namespace tables {
namespace {

class TextField : public Field {
 public:
  TextField(FieldOptions& options, std::vector<std::string> own_columns)
      : Field(options, std::move(own_columns)),
        path_(options.path("tokenizer", true,
                           "For a text: a tokenizer.json. Without one, the tokens are its bytes.")),
        length_(options.integer(
            "length", 0, {0, 1 << 24},
            "For a text: it is cut or padded to this many tokens; 0 pads to a batch's longest.")) {}

  void check(Cells cells) const override {
    if (is_list(cells[0]) || EmbeddedFile::in(cells[0]))
      throw BadRow("the column ", in_quotes(columns[0]), " has a list or a file, where a text is needed");
    require_utf8(cells[0]);
  }

  void open(const Opening& opening) override {
    tokenizer_ = std::make_unique<graft::Tokenizer>(path_);
    const Map& data = opening.data;
    if (data.has("tokenizer")) {
      data.set("tokenizer." + name, tokenizer_->fingerprint());
    } else {  // As the source `text` describes its own.
      data.set("tokenizer", tokenizer_->fingerprint());
      data.set("vocabulary_size", tokenizer_->vocabulary_size());
      if (!path_.empty()) data.set("path.tokenizer", tokenizer_->path());
    }
    if (length_ > 0) return;
    for (const char* ending : {"", "_mask"})
      opening.data.set(str("shape.", name, ending), std::vector<int64_t>{-1});
  }

  void read(Cells cells, const Map& item) const override {
    const std::vector<int32_t> all = tokenizer_->encode(cells[0], /*add_special_tokens=*/true);
    std::vector<int64_t> tokens(all.begin(), all.end());
    if (length_ > 0 && std::ssize(tokens) > length_) {
      // The special tokens that close a text stay.
      const int64_t closing = std::min<int64_t>(std::ssize(tokenizer_->suffix()), length_);
      tokens.erase(tokens.begin() + (length_ - closing), tokens.end() - closing);
    }
    std::vector<int64_t> mask(tokens.size(), 1);
    if (length_ > 0) {
      item.set(name + "_length", Tensor::from(std::vector{std::ssize(tokens)}, graft::Shape()));
      tokens.resize(static_cast<size_t>(length_));
      mask.resize(tokens.size());
    }
    item.set(name, Tensor::from(tokens));
    item.set(name + "_mask", Tensor::from(mask));
  }

 private:
  std::string path_;
  int64_t length_;
  std::unique_ptr<graft::Tokenizer> tokenizer_;
};

}  // namespace

std::unique_ptr<Field> make_text_field(FieldOptions& options, std::vector<std::string> columns) {
  return std::make_unique<TextField>(options, std::move(columns));
}

}  // namespace tables
