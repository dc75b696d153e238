// task: causal_lm. The graph returns logits [N, T, V] for the token after each.
#include "tasks/labels.h"
#include "tasks/text_codec.h"

namespace exported {
namespace {

class CausalLm : public Task {
 public:
  explicit CausalLm(const graft::Spec& spec)
      : Task(spec, {"tokens"}),
        labels_(spec.options(), fields_[0], ignored_label,
                "The field with the tokens to predict, not shifted; by default the first input."),
        codec_(spec) {
    const graft::Options sampling = spec.sample_options();
    prompt_ = sampling.integer("prompt_tokens", 8, graft::Range::at_least(1),
                               "Without a prompt, how many tokens of a real sample begin each text.");
    length_ = sampling.integer("length", 64, graft::Range::at_least(1), "The most tokens that are added.");
    temperature_ =
        sampling.real("temperature", 0.8, graft::Range::at_least(0), "0 takes the likeliest token.");
    spec.defaults("sample.count", "2");
    declare_classification(spec, "The logits at each place against the next token.");
  }

  void build(const graft::Builder& builder) override {
    Demands demands = demands_on(builder);
    for (Shape& shape : demands.shapes) {
      if (shape.size() == 2) shape[1] = -1;  // padded() lengthens a short one.
    }
    demands.least_axes = demands.most_axes = 3;
    demands.output_text = "logits [N, tokens, vocabulary]";
    demands.class_axis = 2;
    demands.open_head = true;
    if (demands.shapes[0].size() != 2)
      throw InputError("the first of model.inputs must be tokens [N, T], but '", fields_[0], "' is not.");
    network_.build(builder, demands);
    codec_.build(builder, network_.classes());
  }

  double weigh(const Context& context) const override {
    return labels_.count(next_tokens(context.batch()), network_.classes());
  }

  void forward(const Context& context) const override {
    const std::vector<Tensor> inputs = padded(inputs_of(context.batch()));
    // The labels are shifted and padded, since cutting the logits would copy them.
    const Tensor given = next_tokens(context.batch());
    const Tensor labels =
        given.pad({0, inputs[0].size(1) - given.size(1)}, "constant", ignored_label).flatten();
    if (network_.has_factors()) {
      const auto [features, projection, bias] = network_.factors(inputs);
      check_length(features, inputs);
      context.fill("classification",
                   {{"features", features}, {"projection", projection}, {"labels", labels}});
      if (bias.defined()) context.fill("classification", {{"bias", bias}});
      return;
    }
    const Tensor all = logits_of(inputs);
    context.publish("logits", all);
    const Tensor logits = all.flatten(0, 1);
    context.fill("classification", {{"logits", logits}, {"labels", labels}});
    if (context.training()) return;
    constexpr int64_t summed = 2;
    context.metric("surprisal", cross_entropy_loss(logits.to(DType::f32), labels, {}, summed),
                   GRAFT_METRIC_TOTAL);
    context.metric("tokens", (labels != ignored_label).sum(), GRAFT_METRIC_TOTAL);
  }

  void summarize(const Context& context) const override {
    context.metric("perplexity", exp(context.batch()["surprisal"] / context.batch()["tokens"].clamp_min(1)));
  }

  void sample(const Context& context) const override {
    // With a prompt, a graph that takes only tokens needs no data.
    const bool needs_data = codec_.prompt().empty() || fields_.size() > 1;
    const std::vector<Tensor> given = needs_data ? inputs_of(context.input()) : std::vector<Tensor>(1);
    Tensor tokens = opening(context, given[0]);
    const int64_t prompt = tokens.size(1);
    const int64_t window = std::min(network_.inputs()[0].shape[1].most, prompt + length_);
    for (int64_t place = 0; place < length_; ++place) {
      context.progress(place, length_);
      const Tensor recent = tokens.slice(1, -window);
      const Tensor logits =
          logits_of(padded(inputs_for(recent, given))).select(1, recent.size(1) - 1).to(DType::f32);
      // With Gumbel noise added, the greatest logit is a draw from their softmax.
      const Tensor noise = -log(-log(context.uniform("choice", logits.shape(), place).clamp_min(1e-20)));
      tokens = graft::cat({tokens, (logits + temperature_ * noise).argmax(1, /*keepdim=*/true)}, 1);
    }
    std::string text;
    for (const Tensor& row : tokens.unbind())
      text += (text.empty() ? "" : "\n") + codec_.decode(row.values<int64_t>(), prompt) + '\n';
    context.emit_text("text", text);
  }

 private:
  /// The tokens [N, T] that a sample continues: the prompt's, or the first of `real` ones.
  Tensor opening(const Context& context, const Tensor& real) const {
    if (!codec_.prompt().empty())
      return Tensor::from(codec_.prompt()).repeat({real.defined() ? real.size(0) : context.batch_size(), 1});
    const Tensor lengths = context.input().find(fields_[0] + "_length");
    const int64_t shortest = lengths.defined() ? lengths.min().item<int64_t>() : real.size(1);
    return real.slice(1, 0, std::min(prompt_, shortest)).to(DType::i64);
  }

  Tensor next_tokens(const MapView& batch) const {
    const Tensor labels = labels_(batch);
    if (const Shape tokens = field_of(batch, fields_[0], "model.inputs").shape(); labels.shape() != tokens) {
      throw InputError("model.target must have the tokens' shape ", graft::to_string(tokens),
                       ", but the field '", labels_.field(), "' is ", graft::to_string(labels.shape()), '.');
    }
    return labels.slice(1, 1);
  }

  /// Sequences that are shorter than the graph takes get zeros at their end, which no earlier place sees.
  std::vector<Tensor> padded(std::vector<Tensor> inputs) const {
    const int64_t length = inputs[0].size(1);
    const int64_t missing = network_.inputs()[0].shape[1].least - length;
    for (Tensor& input : inputs) {
      if (missing > 0 && input.dim() == 2 && input.size(1) == length) input = input.pad({0, missing});
    }
    return inputs;
  }

  static void check_length(const Tensor& output, const std::vector<Tensor>& inputs) {
    if (output.size(1) != inputs[0].size(1)) {
      throw InputError("the graph gives logits for ", output.size(1), " of ", inputs[0].size(1),
                       " tokens, but must for each.");
    }
  }

  Tensor logits_of(const std::vector<Tensor>& inputs) const {
    Tensor logits = network_(inputs)[0];
    check_length(logits, inputs);
    return logits;
  }

  /// The inputs for sampled tokens. Others with an entry for each token are masks, which become ones, or
  /// positions, which are counted anew, or else repeat their first entry.
  std::vector<Tensor> inputs_for(const Tensor& tokens, const std::vector<Tensor>& given) const {
    std::vector<Tensor> inputs = given;
    inputs[0] = tokens;
    for (size_t i = 1; i < inputs.size(); ++i) {
      if (given[i].shape() != given[0].shape()) continue;
      const std::string& name = network_.inputs()[i].name;
      Tensor entries = given[i].narrow(1, 0, 1);
      if (name.find("mask") != std::string::npos) entries = ones_like(entries);
      if (name.find("position") != std::string::npos) entries = graft::arange(tokens.size(1));
      inputs[i] = entries.expand(tokens.shape()).contiguous();
    }
    return inputs;
  }

  Labels labels_;
  TextCodec codec_;
  int64_t prompt_ = 0;
  int64_t length_ = 0;
  double temperature_ = 0;
};

}  // namespace

std::unique_ptr<Task> make_causal_lm(const graft::Spec& spec) { return std::make_unique<CausalLm>(spec); }

}  // namespace exported
