// The confusion matrix, and the scores that follow from it.
#include "count_table.h"

namespace metrics {
namespace {

using graft::DType;
using graft::Tensor;

class Confusion {
 public:
  static constexpr std::array kinds{GRAFT_SLOT_CLASSIFICATION, GRAFT_SLOT_MULTI_LABEL};

  void build(const graft::Builder& builder) {
    if (builder.data().has("classes")) names_ = builder.data().texts("classes");
  }

  static void update(const graft::Context& /*context*/, const graft::Slot& slot,
                     const graft::Totals& totals) {
    if (slot.kind() == GRAFT_SLOT_MULTI_LABEL) {
      count_decisions(slot, totals);
    } else {
      count_classes(slot, totals);
    }
  }

  /// As in scikit-learn, the balanced accuracy is over the classes that occur, and the other means also over
  /// those that are only predicted.
  void compute(const graft::Context& context) const {
    const auto report = [&](const char* name, const Tensor& part, const Tensor& whole) {
      context.metric(name, (part / whole).masked_select(whole > 0), GRAFT_METRIC_HIGHER_IS_BETTER);
    };
    const graft::MapView totals = context.batch();
    const Tensor matrix = totals["matrix"];
    const bool is_multi_label = totals.has("samples");
    const Tensor hits = is_multi_label ? matrix.select(1, 3) : matrix.diagonal();
    const Tensor actual = is_multi_label ? hits + matrix.select(1, 2) : matrix.sum(1);
    const Tensor either = actual + (is_multi_label ? hits + matrix.select(1, 1) : matrix.sum(0));
    if (is_multi_label) {
      report("accuracy", totals["exact"], totals["samples"]);
    } else {
      report("accuracy", hits.sum(), actual.sum());
    }
    report("balanced_accuracy", hits, actual);
    report("macro_f1", 2 * hits, either);
    report("mean_iou", hits, either - hits);

    const std::vector<std::string> classes = names(matrix.size(0));
    const CountTable table = is_multi_label
                                 ? CountTable{.counts = matrix,
                                              .rows = {.title = "class", .names = classes},
                                              .columns = {.title = "outcome",
                                                          .names = {"true negative", "false positive",
                                                                    "false negative", "true positive"}}}
                                 : CountTable{.counts = matrix,
                                              .rows = {.title = "true", .names = classes},
                                              .columns = {.title = "predicted", .names = classes}};
    context.emit_tensor("matrix", matrix.to(DType::i64));
    context.emit_text("matrix", table.text());
    context.emit_images("matrix", table.picture());
  }

 private:
  /// A row for each true class, and a column for each predicted one.
  static void count_classes(const graft::Slot& slot, const graft::Totals& totals) {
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

  /// Each class has a matrix of 2 × 2, as a row. That of a single logit is the usual one of two classes.
  static void count_decisions(const graft::Slot& slot, const graft::Totals& totals) {
    const Tensor chosen = slot["logits"] > 0;
    const Tensor applies = slot["labels"] >= 0.5;
    const Tensor counts = slot.has("weights") ? (slot["weights"] > 0).expand_as(chosen) : ones_like(chosen);
    const auto count = [&](const Tensor& which) {
      return (which & counts).transpose(0, 1).flatten(1).sum({1});
    };
    const Tensor rows = graft::stack({count(~applies & ~chosen), count(~applies & chosen),
                                      count(applies & ~chosen), count(applies & chosen)},
                                     1);
    totals.add("matrix", chosen.size(1) == 1 ? rows.view({2, 2}) : rows);
    if (chosen.size(1) == 1) return;
    totals.add("samples", counts.any(1).sum());
    totals.add("exact", (counts.any(1) & ((applies == chosen) | ~counts).all(1)).sum());
  }

  std::vector<std::string> names(int64_t classes) const {
    if (std::ssize(names_) == classes) return names_;
    std::vector<std::string> numbers;
    while (std::ssize(numbers) < classes) numbers.push_back(std::to_string(numbers.size()));
    return numbers;
  }

  std::vector<std::string> names_;
};

}  // namespace

GRAFT_METRIC(confusion, Confusion,
             "The confusion matrix, with accuracy, balanced accuracy, macro F1 and mean IoU.");

}  // namespace metrics
