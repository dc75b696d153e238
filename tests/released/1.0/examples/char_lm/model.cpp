// A Transformer that predicts the next character of a line.
#include <numbers>

#include "alphabet.hpp"

namespace char_lm {
namespace {

constexpr int64_t ignored = -100;  // The label that the classification losses pass over.

class CharLm {
 public:
  explicit CharLm(const Spec& spec) {
    const Options options = spec.options();
    sizes_ = {.width = options.integer("width", 256, Range::at_least(1), "Features of a character."),
              .depth = options.integer("depth", 4, Range::at_least(1), "Transformer blocks."),
              .heads = options.integer("heads", 4, Range::at_least(1), "Attention heads in each."),
              .causal = true};

    const Options sampling = spec.sample_options();
    prompt_ = sampling.text("prompt", "", "How each line begins.");
    length_ =
        sampling.integer("length", 200, Range::at_least(1), "The most characters that are added to it.");
    temperature_ = sampling.real("temperature", 0.8, Range::at_least(0), "0 takes the likeliest character.");
    spec.defaults("sample.count", "8");

    spec.slot("next", GRAFT_SLOT_CLASSIFICATION, "The next character, at each place of each line.");
    spec.defaults("losses.next", "{use: cross_entropy}");
  }

  void build(const Builder& builder) {
    if (!builder.data().has("alphabet")) throw InputError("it needs text; set data.train.source=text_lines.");
    alphabet_ = Alphabet(builder.data().texts("alphabet"));
    window_ = builder.data().integer("max_length");
    for (const std::string& letter : characters(prompt_, "sample.prompt")) {
      opening_.push_back(alphabet_.token(letter));
      if (opening_.back() == Alphabet::unknown)
        throw InputError("sample.prompt has the character '", letter, "', which the training text lacks.");
    }

    const Scope root = builder.network();
    letters_ = root.parameter("letters", randn({alphabet_.size(), sizes_.width}) * 0.02);
    places_ = root.parameter("places", randn({window_, sizes_.width}) * 0.02);
    layers_ = {nn::Transformer(root / "blocks", sizes_), nn::LayerNorm(root / "norm", sizes_.width),
               sizes_.linear(root / "head", sizes_.width, alphabet_.size())};
  }

  /// A loss is a mean over its micro-batch's characters. So that the update and val/loss are means over all
  /// characters, however the lines are split, a micro-batch must count by those and not by its lines.
  static double weigh(const Context& context) { return (context.batch()["tokens_length"] - 1).sum().item(); }

  void forward(const Context& context) const {
    const Tensor tokens = context.batch()["tokens"];
    const Tensor padding = arange(tokens.size(1)) >= context.batch()["tokens_length"].unsqueeze(1);
    // Padding comes last and attention is causal, so only the labels need a mask.
    const Tensor labels = tokens.masked_fill(padding, ignored).slice(1, 1).flatten();
    const Tensor logits = predict(tokens.slice(1, 0, -1)).flatten(0, 1);
    context.fill("next", {{"logits", logits}, {"labels", labels}});
    if (!context.training())
      context.metric("bits_per_character", cross_entropy_loss(logits, labels) / std::numbers::ln2);
  }

  void sample(const Context& context) const {
    const Tensor added = extend(context).slice(1, std::ssize(opening_));
    std::string text;
    for (const Tensor& row : added.unbind()) {
      text += prompt_;
      for (const int64_t token : row.values<int64_t>()) {
        if (token == Alphabet::line_break) break;
        text += alphabet_.letters()[token];
      }
      text += '\n';
    }
    context.emit_text("lines", text);
  }

 private:
  /// tokens [N, T] -> logits [N, T, letters] for the token after each
  Tensor predict(const Tensor& tokens) const {
    return layers_(embedding(letters_, tokens) + places_.slice(0, 0, tokens.size(1)));
  }

  /// Adds tokens to copies of the prompt until each has had a line break. -> [N, T]
  Tensor extend(const Context& context) const {
    Tensor tokens = Tensor::from(opening_).expand({context.batch_size(), -1});
    Tensor ended = zeros({context.batch_size(), 1}, DType::boolean);
    for (int64_t place = 0; place < length_ && ended.all().item() == 0; ++place) {
      context.progress(place, length_);
      const Tensor logits = predict(tokens.slice(1, -window_)).select(1, -1);
      logits.select(1, Alphabet::unknown).fill_(-INFINITY);
      // With Gumbel noise added, the greatest logit is a draw from their softmax.
      const Tensor noise = -log(-log(context.uniform("choice", logits.shape(), place).clamp_min(1e-20)));
      const Tensor next = (logits + temperature_ * noise).argmax(1, /*keepdim=*/true);
      tokens = cat({tokens, next}, 1);
      ended = ended | (next == Alphabet::line_break);
    }
    return tokens;
  }

  nn::TransformerOptions sizes_;
  std::string prompt_;
  int64_t length_;
  double temperature_;

  Alphabet alphabet_;
  int64_t window_ = 0;                                  ///< The most tokens that it sees at once.
  std::vector<int64_t> opening_{Alphabet::line_break};  ///< And then the prompt.
  Tensor letters_;
  Tensor places_;
  nn::Sequential layers_;
};

}  // namespace

GRAFT_MODEL(char_lm, CharLm, "A Transformer that writes lines of text, a character at a time.");

}  // namespace char_lm
