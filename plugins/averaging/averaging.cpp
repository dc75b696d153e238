// The Vision Transformer classifier: its options, its step and its predictions. The cyclic schedule and
// the averaging of checkpoints, which give the family its name, are the host's.
#include <graft/cpp/classifier.hpp>
#include <graft/cpp/ranking.hpp>
#include <graft/graft.hpp>

#include "hub_export.h"
#include "network.h"
#include "spectrogram.h"

namespace averaging {
namespace {

using graft::Context;
using graft::InputError;
using graft::MapView;
using graft::Range;
using graft::Ranking;
namespace multi_label = graft::multi_label;
namespace vit = graft::vit;

void import_options(const MapView& theirs, const graft::Map& own) {
  const vit::OptionImport from(theirs, own);
  if (!from.is({"averaging", "mae", "vit", "vit_mae"}) && !from.is_transformer()) return;
  from.take_sizes();
  from.take("pooling");
  if (from.is_timm() && theirs.has("global_pool")) {
    const std::string pool = theirs.text("global_pool");
    if (pool != "token" && pool != "avg" && !pool.empty())
      throw InputError("the weights are for the pooling '", pool, "', which this model does not have.");
    own.set("pooling", pool == "avg" ? "mean" : "class_token");
  }
  if (theirs.has("use_mean_pooling"))
    own.set("pooling", theirs.flag("use_mean_pooling") ? "mean" : "class_token");
  // A new run has the classes of its own data, and may read the encoder in another way.
  if (theirs.flag("graft.init")) {
    from.leave_free({"pooling"});
    return;
  }
  from.take("class_names");
  from.take("classes");
  from.take("frames");
  from.take("multi_label");
  if (theirs.has("problem_type") && theirs.text("problem_type") == "multi_label_classification")
    own.set("multi_label", true);
  from.leave_free({"class_names", "classes", "frames", "multi_label"});
}

int64_t round_up(int64_t number, int64_t step) { return (number + step - 1) / step * step; }

/// Class numbers [B], also where the data gives probabilities; undefined if it has no labels.
Tensor labels_of(const MapView& batch) {
  const Tensor labels = batch.find("label");
  return labels.defined() && labels.dim() == 2 ? labels.argmax(1) : labels;
}

Tensor required_labels(const Context& context) {
  if (context.batch().has("label")) return context.batch()["label"];
  throw InputError("data.", context.training() ? "train" : "val",
                   " has no labels; put each file in a folder that is named after its class.");
}

class Classifier {
 public:
  explicit Classifier(const graft::Spec& spec) : sizes_(spec.options()) {
    const graft::Options options = spec.options();
    architecture_.classes = options.integer("classes", 0, {0, 1 << 24},
                                            "The head's outputs; 0 counts model.class_names, or the data's.");
    names_ = options.texts("class_names",
                           "The classes in label order; or new names for the data's, in their order.");
    multi_label_ = multi_label::read_option(options);
    architecture_.mean_pooling =
        options.choice("pooling", {"class_token", "mean"},
                       "The head reads the class token, or the mean of the patches' tokens.") == "mean";
    architecture_.frozen_encoder =
        options.flag("linear_probe", false, "Train only the head, and its norm under mean pooling.");
    graft::nn::TransformerOptions& blocks = sizes_.blocks;
    blocks.dropout = options.real("dropout", 0, Range::fraction(), "In the blocks' attention and MLP.");
    blocks.drop_path =
        options.real("drop_path", 0, Range::fraction(),
                     "How often the last block skips a branch; it falls evenly to 0 at the first block.");
    blocks.layer_decay = options.real("layer_decay", 1, {0, 1, GRAFT_OPTION_ABOVE_MIN},
                                      "Each layer learns at this times the rate of the one after it.");
    frames_ =
        options.integer("frames", 0, {0, 1 << 20},
                        "Spectrograms are cut or padded to this many frames; 0 takes the data's length.");
    import_.grid = vit::read_extent(
        options, "init_grid", 0, "[rows, columns] of patches in the weights to load, if that is no square.");

    const graft::Options sampling = spec.sample_options();
    shown_ = sampling.integer("top", 5, Range::at_least(1), "How many classes a prediction lists.");
    write_logits_ = sampling.flag("logits", false, "Also write the logits.");

    spec.slot("classification", GRAFT_SLOT_CLASSIFICATION, "The logits against the labels.");
    spec.defaults("losses.cross_entropy", "{use: cross_entropy, slot: classification, label_smoothing: 0.1}");
    spec.defaults("optim.model",
                  "{use: adamw, weight_decay: 0.05, groups: {no_decay: {max_rank: 1, weight_decay: 0},"
                  " tokens: {match: [cls_token, pos_embed], weight_decay: 0}}}");
    spec.method("import_options", graft::Function(import_options));
    spec.method("prepare_import", graft::Function([this](const MapView& in, const graft::Map& /*out*/) {
                  import_.fresh = in.flag("init");
                  import_.rows = in.has("class_rows") ? in.integers("class_rows") : std::vector<int64_t>();
                  import_.classes = in.has("classes") ? in.texts("classes") : std::vector<std::string>();
                }));
  }

  void build(const graft::Builder& builder) {
    vit::check_stack(sizes_.blocks, "");
    architecture_.blocks = sizes_.blocks;
    architecture_.patches = vit::Patches(settle_input(builder), sizes_.patch);
    settle_classes(builder.data());
    network_ = Network(builder.network(), architecture_);
  }

  /// Samples count equally. The labels are checked here, where that does not wait for the device.
  double weigh(const Context& context) const {
    const Tensor labels = required_labels(context);
    if (multi_label_) {
      multi_label::require(labels, architecture_.classes);
    } else {
      multi_label::refuse(labels);
    }
    return static_cast<double>(context.batch_size());
  }

  void forward(const Context& context) const {
    const MapView batch = context.batch();
    const Tensor labels = required_labels(context);
    const Tensor logits = network_(images_of(batch), context);
    context.publish("logits", logits);
    context.carried().set("logits", logits.detach());
    if (multi_label_) {
      multi_label::fill(context, "classification", logits, labels);
      return;
    }
    const bool is_soft = labels.dim() == 2 && labels.dtype() != graft::DType::i64;
    context.fill("classification", {{"logits", logits},
                                    {"labels", is_soft ? over_all_classes(labels, logits.size(1)) : labels}});

    const Tensor likeliest = logits.detach().topk(std::min<int64_t>(5, logits.size(1)))[1];
    const Tensor hits = likeliest == labels_of(batch).unsqueeze(1);
    context.metric("top1", hits.select(1, 0), GRAFT_METRIC_HIGHER_IS_BETTER);
    context.metric("top5", hits.any(1), GRAFT_METRIC_HIGHER_IS_BETTER);
  }

  void evaluate(const Context& context) const {
    const Tensor logits = context.carried()["logits"];
    const MapView batch = context.batch();
    context.emit_text("predictions",
                      multi_label_ ? Ranking::multi_label(logits, batch["label"], shown_, names_).table()
                                   : Ranking(logits, labels_of(batch), shown_, names_).table());
  }

  void summarize(const Context& context) const {
    if (multi_label_) multi_label::summarize(context);
  }

  void predict(const Context& context, const graft::Map& outputs) const {
    const Tensor logits = network_(images_of(context.batch()), context);
    if (multi_label_) {
      multi_label::predict(logits, outputs);
    } else {
      predict_class(logits, outputs);
    }
  }

  void sample(const Context& context) const {
    const MapView input = context.input();
    const Tensor logits = network_(images_of(input), context).to(graft::DType::f32);
    const Ranking ranking = multi_label_ ? Ranking::multi_label(logits, input.find("label"), shown_, names_)
                                         : Ranking(logits, labels_of(input), shown_, names_);
    context.emit_text("classes", ranking.list(context.input_name(), context.first_sample()));
    if (write_logits_) context.emit_tensor("logits", logits);
  }

  void import_weights(const MapView& foreign, const graft::Map& own) const {
    vit::NamedTensors tensors = vit::import_tensors(foreign);
    network_.adapt(tensors, import_, names_);
    for (const auto& [name, tensor] : tensors) own.set(name, tensor);
  }

  void export_folder(const MapView& own, const graft::Map& foreign, const graft::Map& files) const {
    if (bands_ > 0) {
      throw InputError(
          "transformers has no class for its spectrograms, which are normalised clip by clip. Export a "
          ".safetensors file instead.");
    }
    export_to_hub(architecture_, names_, multi_label_, own, foreign, files);
  }

 private:
  /// Returns the shape of the images that the network gets.
  graft::Shape settle_input(const graft::Builder& builder) {
    const MapView& data = builder.data();
    if (data.has("shape.image") || (!data.has("shape.mel") && !data.has("shape.audio")))
      return builder.shape("image");
    if (!data.has("shape.mel")) {
      throw InputError(
          "it classifies sound by its spectrogram; add a `mel` section to data.train and data.val.");
    }
    const graft::Shape mel = builder.shape("mel");
    if (mel.size() != 2)
      throw InputError("a spectrogram must be [bands, frames], but it is ", graft::to_string(mel), ".");
    if (frames_ == 0 && mel[1] < 0)
      throw InputError("the clips differ in length; set model.frames, or the data's length.");
    bands_ = mel[0];
    return {1, round_up(bands_, sizes_.patch.rows),
            round_up(frames_ > 0 ? frames_ : mel[1], sizes_.patch.columns)};
  }

  void settle_classes(const MapView& data) {
    const std::vector<std::string> found =
        data.has("classes") ? data.texts("classes") : std::vector<std::string>();
    int64_t& count = architecture_.classes;
    if (count > 0 && !names_.empty() && count != std::ssize(names_))
      throw InputError("model.classes is ", count, ", but model.class_names has ", names_.size(), " names.");
    if (names_.empty()) names_ = found;
    if (count == 0) count = std::ssize(names_);
    multi_label_ = multi_label_ || multi_label::is_stated(data);
    if (count == 0) {
      throw InputError(
          "data.train has no classes; put each file in a folder that is named after its class, or set "
          "model.classes.");
    }
    if (count < std::ssize(found)) {
      throw InputError("data.train has ", found.size(),
                       " classes, but model.classes or model.class_names only ", count, ".");
    }
  }

  Tensor images_of(const MapView& batch) const {
    const char* field = bands_ == 0 ? "image" : "mel";
    if (!batch.has(field)) {
      throw InputError("it was built for ", bands_ == 0 ? "images" : "spectrograms",
                       ", but this input has no '", field, "'.");
    }
    Tensor input = batch[field];
    if (bands_ == 0) return input;
    if (input.dim() != 3 || input.size(1) != bands_) {
      throw InputError("it was built for spectrograms of ", bands_, " bands, but this batch is ",
                       graft::to_string(input.shape()), "; use the training data's `mel` section.");
    }
    const graft::Shape image = architecture_.patches.image_shape();
    return spectrogram_image(input, batch.find("mel_length"), {image[1], image[2]});
  }

  vit::Sizes sizes_;
  Architecture architecture_;
  std::vector<std::string> names_;
  bool multi_label_ = false;
  int64_t frames_ = 0;
  Import import_;
  int64_t shown_ = 0;
  bool write_logits_ = false;

  int64_t bands_ = 0;  ///< 0 for images.
  Network network_;
};

}  // namespace

GRAFT_MODEL(averaging, Classifier, "Vision Transformer that classifies images or log-mel spectrograms.");

}  // namespace averaging
