// The lines of a text file, as rows of tokens of unequal length. The host pads them into batches.
#include <fstream>

#include "alphabet.hpp"

namespace char_lm {
namespace {

class TextLines {
 public:
  explicit TextLines(const Options& options)
      : path_(options.path("path", /*optional=*/false, "A UTF-8 text file.")),
        split_(
            options.choice("split", {"all", "train", "val"}, "val is every 20th line, and train the rest.")),
        max_length_(
            options.integer("max_length", 128, Range::at_least(1), "Longer lines are cut in pieces.")) {}

  void open(const Map& data) {
    // Validation text must be read as the training text was, and the host tells it how.
    const Map training = data.section("training");
    const bool validates = training.has("alphabet");
    Alphabet alphabet = validates ? Alphabet(training.texts("alphabet")) : Alphabet();
    if (validates) max_length_ = std::min(max_length_, training.integer("max_length"));

    std::vector<int64_t> tokens{Alphabet::line_break};
    for_each_line([&](const std::vector<std::string>& line) {
      const int64_t start = std::ssize(tokens) - 1;
      for (const std::string& letter : line) {
        if (!validates) alphabet.add(letter);
        tokens.push_back(alphabet.token(letter));
      }
      tokens.push_back(Alphabet::line_break);
      for (int64_t cut = start; cut < std::ssize(tokens) - 1; cut += max_length_) cuts_.push_back(cut);
    });
    data.set("size", cuts_.size());
    cuts_.push_back(std::ssize(tokens) - 1);
    tokens_ = Tensor::from(tokens);
    if (const auto strangers = std::ranges::count(tokens, Alphabet::unknown); validates && strangers > 0)
      warn(strangers, " characters of ", path_, " are not in the training text, and count as unknown.");

    // Checkpoints keep this description, so the model can sample where the text is absent.
    data.set("shape.tokens", Shape{-1});
    data.set("alphabet", alphabet.letters());
    data.set("max_length", max_length_);
  }

  /// An item ends with the token that begins the next, so that each token is predicted exactly once.
  void get(int64_t index, uint64_t /*seed*/, const Map& item) const {
    item.set("tokens", tokens_.slice(0, cuts_[index], cuts_[index + 1] + 1));
  }

 private:
  /// Visits the lines of this split that are not empty, without a byte order mark or a carriage return.
  void for_each_line(const std::function<void(const std::vector<std::string>&)>& visit) const {
    constexpr std::string_view byte_order_mark = "\uFEFF";
    std::ifstream file(path_, std::ios::binary);
    std::string line;
    for (int64_t number = 1, kept = 0; std::getline(file, line); ++number) {
      if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
      if (line.ends_with('\r')) line.pop_back();
      if (line.empty()) continue;
      const char* side = ++kept % 20 == 0 ? "val" : "train";
      if (split_ == "all" || split_ == side) visit(characters(line, path_ + ':' + std::to_string(number)));
    }
    if (!file.eof()) throw InputError("cannot read the text file ", path_, ".");
  }

  std::string path_;
  std::string split_;
  int64_t max_length_;
  Tensor tokens_;              ///< The whole text.
  std::vector<int64_t> cuts_;  ///< Item i runs from cut i to cut i + 1.
};

}  // namespace

GRAFT_SOURCE(text_lines, TextLines, "The lines of a text file, a token for each character.");

}  // namespace char_lm
