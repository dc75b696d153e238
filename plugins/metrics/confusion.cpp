// The confusion matrix, and the scores that follow from it.
#include <graft/graft.hpp>

namespace metrics {
namespace {

using graft::DType;
using graft::Tensor;

/// A cell of tab-separated text that a spreadsheet only shows.
std::string cell(std::string text) {
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
  const size_t first = text.find_first_not_of(' ');
  return first != std::string::npos && text.find_first_of("=+-@\"") == first ? '\'' + text : text;
}

class Confusion {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION};

  void build(const graft::Builder& builder) {
    if (builder.data().has("classes")) names_ = builder.data().texts("classes");
  }

  static void update(const graft::Context& /*context*/, const graft::Slot& slot,
                     const graft::Totals& totals) {
    const Tensor logits = slot["logits"];
    const int64_t classes = logits.size(1);
    constexpr int64_t most_classes = 4096;
    if (classes > most_classes)
      throw graft::InputError("the model has ", classes, " classes, and its limit is ", most_classes, '.');
    const Tensor given = slot["labels"];
    const Tensor labels = given.dim() == logits.dim() ? given.argmax(1) : given.to(DType::i64);
    Tensor counts = (labels >= 0) & (labels < classes);
    if (slot.has("weights")) counts = counts & (slot["weights"] > 0);
    const Tensor cells = (labels.clamp(0, classes - 1) * classes) + logits.argmax(1);
    const Tensor matrix = graft::zeros(classes * classes, DType::f64)
                              .index_add_(0, cells.flatten(), counts.flatten().to(DType::f64));
    totals.add("matrix", matrix.view({classes, classes}));
  }

  /// As in scikit-learn, the balanced accuracy is over the classes that occur, and the other means also over
  /// those that are only predicted.
  void compute(const graft::Context& context) const {
    const Tensor matrix = context.batch()["matrix"];
    const Tensor hits = matrix.diagonal();
    const Tensor actual = matrix.sum(1);
    const Tensor either = actual + matrix.sum(0);
    const auto report = [&](const char* name, const Tensor& part, const Tensor& whole) {
      context.metric(name, (part / whole).masked_select(whole > 0), GRAFT_METRIC_HIGHER_IS_BETTER);
    };
    report("accuracy", hits.sum(), actual.sum());
    report("balanced_accuracy", hits, actual);
    report("macro_f1", 2 * hits, either);
    report("mean_iou", hits, either - hits);

    context.emit_tensor("matrix", matrix.to(DType::i64));
    context.emit_text("matrix", table(matrix));
    context.emit_images("matrix", picture(matrix / actual.clamp_min(1).unsqueeze(1)));
  }

 private:
  /// A row for each true class, and a column for each predicted one.
  std::string table(const Tensor& matrix) const {
    const auto classes = static_cast<size_t>(matrix.size(0));
    const auto name = [&](size_t index) {
      return names_.size() == classes ? cell(names_[index]) : std::to_string(index);
    };
    const std::vector<int64_t> counts = matrix.values<int64_t>();
    std::ostringstream out;
    out << "true \\ predicted";
    for (size_t column = 0; column < classes; ++column) out << '\t' << name(column);
    for (size_t i = 0; i < counts.size(); ++i) {
      if (i % classes == 0) out << '\n' << name(i / classes);
      out << '\t' << counts[i];
    }
    return out.str() + '\n';
  }

  /// From white to dark blue. The root lets rare mistakes show.
  static Tensor picture(const Tensor& shares) {
    const int64_t side = std::max<int64_t>(1, 320 / shares.size(0));
    const Tensor ink = sqrt(shares).repeat_interleave(side, 0).repeat_interleave(side, 1);
    return (1 - (ink * Tensor::from(std::vector{0.97, 0.81, 0.58}, {3, 1, 1}))).unsqueeze(0);
  }

  std::vector<std::string> names_;
};

}  // namespace

GRAFT_METRIC(confusion, Confusion,
             "The confusion matrix, with accuracy, balanced accuracy, macro F1 and mean IoU.");

}  // namespace metrics
