// A whole Transformer block. GELU, the residual sums and the biases' gradients are computed during the
// matrix products, and attention works on the queries, keys and values where their layer left them.
#include <cmath>

#include "elements/exponential.h"
#include "layer/attention.h"
#include "layer/linear.h"
#include "norm/layer_norm.h"
#include "operators.h"

namespace cpu_kernels {
namespace {

/// The block's layers, in the order of their weights. Each has a weight and a bias.
enum Layer : uint8_t { norm1, qkv, proj, norm2, fc1, fc2, layer_count };

/// Lays matrices of equally many rows out, one after the other. Without memory it only measures.
class Shelf {
 public:
  Shelf(float* memory, Index rows, bool is_mixed) : memory_(memory), rows_(rows), is_mixed_(is_mixed) {}

  /// In the type of a product's result.
  AnyMatrix take(Index columns) { return take(columns, is_mixed_); }
  Matrix take_floats(Index columns) { return floats_of(take(columns, false)); }
  /// In floats.
  Index size() const { return size_; }

 private:
  AnyMatrix take(Index columns, bool is_narrow) {
    const Index per_float = is_narrow ? 2 : 1;
    const Index floats = divide_up(columns, per_float);
    const Index stride = floats < 8 * line ? floats : skewed(floats);
    const Index start = std::exchange(size_, size_ + skewed(rows_ * stride));
    return {{memory_ == nullptr ? nullptr : memory_ + start, is_narrow}, rows_, columns, stride * per_float};
  }

  float* memory_;
  Index rows_;
  bool is_mixed_;
  Index size_ = 0;
};

/// What the forward pass keeps for the backward pass. Each has a row for each token.
struct Kept {
  Kept(Shelf shelf, Index width, Index hidden, Index heads)
      : means{shelf.take_floats(1), shelf.take_floats(1)},
        inverses{shelf.take_floats(1), shelf.take_floats(1)},
        normed{shelf.take(width), shelf.take(width)},
        projected(shelf.take(3 * width)),
        log_sums(shelf.take_floats(heads)),
        mixed(shelf.take(width)),
        attended(shelf.take_floats(width)),
        activations(shelf.take(hidden)),
        slopes(shelf.take(hidden)),
        size(shelf.size()) {}

  std::array<Matrix, 2> means;  ///< These three are those of the two norms.
  std::array<Matrix, 2> inverses;
  std::array<AnyMatrix, 2> normed;
  AnyMatrix projected;  ///< Queries, keys and values.
  AnyMatrix log_sums;
  AnyMatrix mixed;     ///< The attention's result.
  AnyMatrix attended;  ///< The input plus the first branch.
  AnyMatrix activations;
  AnyMatrix slopes;  ///< GELU's derivative.
  Index size;
};

/// Room for the backward pass's gradients.
struct Work {
  Work(Shelf shelf, Index width, Index widest)
      : slim(shelf.take(width)), wide(shelf.take(widest)), size(shelf.size()) {}

  AnyMatrix slim;
  AnyMatrix wide;
  Index size;
};

/// to = function(from...) within one block.
template <class Function, class... From>
HWY_INLINE void map_block(Range rows, Range columns, const Function& function, const AnyMatrix to,
                          const From... from) {
  for (Index i = rows.begin; i < rows.end; ++i) {
    for_vectors(columns.size(), [&](Index j, Index n) {
      store(to.row(i) + columns.begin + j, function(load(from.row(i) + columns.begin + j, n)...), n);
    });
  }
}

/// Writes GELU of `x` to `y`, and then its derivative over `x`.
HWY_FLATTEN void activate(Range rows, Range columns, const AnyMatrix x, const AnyMatrix y) {
  for (Index i = rows.begin; i < rows.end; ++i) {
    const Numbers from = x.row(i) + columns.begin;
    const Numbers to = y.row(i) + columns.begin;
    for_vectors(columns.size(), [&](Index j, Index n) {
      if (!wide_vectors) prefetch(to, y.row_stride + j);
      const Vec value = load(from + j, n);
      const Normal normal(value);
      store(to + j, value * normal.below, n);
      store(from + j, hn::MulAdd(value, normal.density, normal.below), n);
    });
  }
}

/// Both operators begin with the arguments x, weights, heads, eps, causal, gates and dropout.
struct BlockTensors {
  explicit BlockTensors(Arguments args)
      : x(Operand(args[0]).in_format(graft::Format::contiguous)),
        weights(operands(args[1])),
        gates(args[5]) {}

  Operand x;
  std::vector<Operand> weights;
  Operand gates;
};

class Block {
 public:
  /// It borrows the tensors, so that a slab's copy retains none.
  Block(const BlockTensors& tensors, Arguments args)
      : x(tensors.x),
        weights(tensors.weights),
        heads_(args[2].as.integer),
        eps_(number(args[3])),
        causal_(args[4].as.integer != 0),
        is_mixed_(is_mixed(args)),
        gates_(tensors.gates) {
    if (!x.is_float32() || x.rank() != 3 || weights.size() != size_t{2} * layer_count ||
        weights[size_t{2} * fc1].rank() != 2)
      return;
    samples_ = {0, x.shape[0]};
    tokens_ = x.shape[1];
    width_ = x.shape[2];
    hidden_ = weights[size_t{2} * fc1].shape[0];
    suits = heads_ > 0 && width_ % heads_ == 0 && has_layer(norm1, {width_}) &&
            has_layer(qkv, {3 * width_, width_}) && has_layer(proj, {width_, width_}) &&
            has_layer(norm2, {width_}) && has_layer(fc1, {hidden_, width_}) &&
            has_layer(fc2, {width_, hidden_}) &&
            (!gates_.present() || gates_.has_shape(std::array<Index, 2>{x.shape[0], 2})) &&
            products_pay_for(x, is_mixed_) && number(args[6]) == 0;
  }

  /// Where the weights fit a core's cache, each thread takes some of the samples through the whole block.
  /// Otherwise this is the whole batch, and the threads share each layer.
  Split slabs() const {
    const Index parameters = width_ * ((4 * width_) + (2 * hidden_));
    return {samples_, parameters <= 64 << 10 ? threads_for(samples_.size() * tokens_ * parameters / 2) : 1};
  }
  Block on(Range samples) const {
    Block slab = *this;
    slab.samples_ = samples;
    return slab;
  }
  /// Its samples' tokens in a contiguous tensor like x.
  AnyMatrix tokens_in(const Operand& all) const {
    return rows_of(all).block({samples_.begin * tokens_, samples_.end * tokens_}, {0, width_});
  }

  Kept kept_in(float* memory) const { return {shelf_in(memory), width_, hidden_, heads_}; }
  /// The floats that `kept_in` needs for the largest slab.
  Index room() const { return on({0, slabs().longest()}).kept_in(nullptr).size; }

  void forward(const Kept& kept, const AnyMatrix& y, bool with_y) const {
    norm(0, kept).forward(bias(norm1), eps_, kept.normed[0]);
    apply(qkv, kept.normed[0], kept.projected, {});
    attention(kept).forward(split(kept.mixed));
    join(0, proj, kept.mixed, tokens_in(x), kept.attended);

    norm(1, kept).forward(bias(norm2), eps_, kept.normed[1]);
    apply(fc1, kept.normed[1], kept.slopes,
          {[&](Range rows, Range columns) { activate(rows, columns, kept.slopes, kept.activations); },
           {kept.activations}});
    if (with_y) join(1, fc2, kept.activations, kept.attended, y);
  }

  /// The floats that `backward` needs as `work`, for the largest slab.
  Index work_room() const { return on({0, slabs().longest()}).work_in(nullptr).size; }

  /// `of_weights` are all null if their gradients are not wanted.
  void backward(const Kept& kept, const AnyMatrix& gradient, const AnyMatrix& of_x,
                std::span<float* const> of_weights, float* work) const {
    const auto [slim, wide, size] = work_in(work);
    const AnyMatrix of_hidden = wide.block({0, wide.rows}, {0, hidden_});
    const AnyMatrix of_projected = wide.block({0, wide.rows}, {0, 3 * width_});
    const auto through = [&](Layer layer, const AnyMatrix& input, const AnyMatrix& of_output,
                             const AnyMatrix& of_input, Finish finish = {}) {
      Linear of{weight(layer), of_weights[(size_t{2} * layer) + 1], is_mixed_};
      of.weight.data = of_weights[size_t{2} * layer];
      multiply_in_parallel(
          {of.from(input, of_output), linear(layer).to_input(of_output, of_input, std::move(finish))});
    };
    const auto through_norm = [&](Index branch, Layer layer, const AnyMatrix& addend) {
      norm(branch, kept)
          .backward(slim, addend, of_x, of_weights[size_t{2} * layer], of_weights[(size_t{2} * layer) + 1]);
    };

    const auto through_gelu = [&](Range rows, Range columns) {
      map_block(rows, columns, [](Vec g, Vec slope) { return g * slope; }, of_hidden, of_hidden, kept.slopes);
    };
    through(fc2, kept.activations, gated(1, gradient, slim), of_hidden, {through_gelu, {kept.slopes}});
    through(fc1, kept.normed[1], of_hidden, slim);
    through_norm(1, norm2, gradient);

    through(proj, kept.mixed, gated(0, of_x, wide.block({0, wide.rows}, {0, width_})), slim);
    attention(kept).backward(split(slim), split(of_projected, 0), split(of_projected, 1),
                             split(of_projected, 2));
    through(qkv, kept.normed[0], of_projected, slim);
    through_norm(0, norm1, of_x);
  }

  const Operand& x;
  const std::vector<Operand>& weights;
  bool suits = false;

 private:
  Shelf shelf_in(float* memory) const { return {memory, samples_.size() * tokens_, is_mixed_}; }
  Work work_in(float* memory) const { return {shelf_in(memory), width_, std::max(hidden_, 3 * width_)}; }
  bool has_layer(Layer layer, std::initializer_list<Index> shape) const {
    const std::span pair = std::span(weights).subspan(size_t{2} * layer, 2);
    return pair[0].is_float32() && pair[0].has_shape(shape) && pair[0].is_contiguous() && pair[1].present() &&
           pair[1].is_optional_vector(*shape.begin());
  }
  Matrix weight(Layer layer) const { return floats_of(rows_of(weights[size_t{2} * layer])); }
  float* bias(Layer layer) const { return weights[(size_t{2} * layer) + 1].data; }
  Linear linear(Layer layer) const { return {weight(layer), bias(layer), is_mixed_}; }
  float gate(Index branch, Index row) const {
    return gates_.present() ? gates_.numbers[((samples_.begin + (row / tokens_)) * gates_.strides[0]) +
                                             (branch * gates_.strides[1])]
                            : 1;
  }

  LayerNorm norm(Index branch, const Kept& kept) const {
    return {branch == 0 ? tokens_in(x) : kept.attended, weight(branch == 0 ? norm1 : norm2).data,
            kept.means[branch].data, kept.inverses[branch].data};
  }

  /// The heads in the `part`-th `width` columns of a matrix, or in all if they are fewer.
  Heads split(const AnyMatrix& all, Index part = 0) const {
    const Index each = std::min(all.columns, width_) / heads_;
    return {{all.data == nullptr ? all.data : all.data + (part * width_), tokens_, each, all.row_stride},
            samples_.size(),
            heads_,
            tokens_ * all.row_stride,
            each};
  }

  Attention attention(const Kept& kept) const {
    const Heads queries = split(kept.projected, 0);
    return {queries,
            split(kept.projected, 1),
            split(kept.projected, 2),
            split(kept.log_sums),
            static_cast<float>(1 / std::sqrt(queries.first.columns)),
            causal_,
            is_mixed_};
  }

  void apply(Layer layer, const AnyMatrix& input, const AnyMatrix& output, Finish finish) const {
    multiply_in_parallel({linear(layer).forward(input, output, std::move(finish))});
  }

  /// output = trunk + gate·layer(input)
  void join(Index branch, Layer layer, const AnyMatrix& input, const AnyMatrix& trunk,
            const AnyMatrix& output) const {
    const auto add_trunk = [&](Range rows, Range columns) {
      for (Index i = rows.begin; i < rows.end; ++i) {
        const Vec factor = splat(gate(branch, i));
        map_block(
            {i, i + 1}, columns, [&](Vec own, Vec start) { return hn::MulAdd(own, factor, start); }, output,
            output, trunk);
      }
    };
    apply(layer, input, output, {add_trunk, {trunk}});
  }

  /// The gradient that reaches a branch. With gates it lies in `room`.
  AnyMatrix gated(Index branch, const AnyMatrix& gradient, const AnyMatrix& room) const {
    if (!gates_.present()) return gradient;
    run_ranges(gradient.rows, 16 * width_, [&](Range rows) {
      for (Index i = rows.begin; i < rows.end; ++i) {
        const Vec factor = splat(gate(branch, i));
        map_block({i, i + 1}, {0, width_}, [&](Vec g) { return g * factor; }, room, gradient);
      }
    });
    return room;
  }

  Index heads_;
  double eps_;
  bool causal_;
  bool is_mixed_;
  const Operand& gates_;
  Range samples_;
  Index tokens_ = 0;
  Index width_ = 0;
  Index hidden_ = 0;
};

void for_slabs(const Block& block, const std::function<void(Index, const Block&)>& body) {
  const Split slabs = block.slabs();
  run_tasks(slabs.count(), [&](Index index) { body(index, block.on(slabs[index])); });
}

/// The first slab writes its gradients where they will stay, and each of the others into a row of its own.
class WeightGradients {
 public:
  WeightGradients(std::span<const Operand> weights, bool wanted, Index slabs) : totals_(weights.size()) {
    if (!wanted) return;
    Index size = 0;
    for (size_t i = 0; i < weights.size(); ++i) {
      totals_[i] = Operand::make(weights[i].shape);
      starts_.push_back(std::exchange(size, size + round_up(weights[i].count(), line)));
    }
    if (slabs > 1) others_ = Operand::make({slabs - 1, size});
  }

  std::vector<float*> of_slab(Index slab) const {
    std::vector<float*> places(totals_.size());
    for (size_t i = 0; i < starts_.size(); ++i)
      places[i] = slab == 0 ? totals_[i].data : floats_of(rows_of(others_)).row(slab - 1) + starts_[i];
    return places;
  }

  Results summed() const {
    for (Index other = 0; others_.present() && other < others_.shape[0]; ++other) {
      for (size_t i = 0; i < totals_.size(); ++i)
        add_to(totals_[i].data, floats_of(rows_of(others_)).row(other) + starts_[i], totals_[i].count());
    }
    Results results(totals_.size());
    std::ranges::transform(totals_, results.begin(), &Operand::tensor);
    return results;
  }

 private:
  std::vector<Operand> totals_;
  std::vector<Index> starts_;
  Operand others_;
};

}  // namespace

Results transformer_block_forward(Arguments args) {
  const BlockTensors tensors(args);
  const Block block(tensors, args);
  if (!block.suits) return {};
  const Split slabs = block.slabs();
  const Operand y = Operand::make(block.x.shape);
  const Operand kept = Operand::make({slabs.count(), block.room()});
  for_slabs(block, [&](Index index, const Block& slab) {
    slab.forward(slab.kept_in(floats_of(rows_of(kept)).row(index)), slab.tokens_in(y), needs_y(args));
  });
  return {y.tensor, kept.tensor};
}

Results transformer_block_backward(Arguments args) {
  const BlockTensors tensors(args);
  const Block block(tensors, args);
  const Backward back(args);
  const Index slabs = block.slabs().count();
  const Operand& kept = back.kept;
  if (!kept.has_shape(std::array{slabs, block.room()})) return {};
  const Operand gradient = back.gradient.in_format(graft::Format::contiguous);
  const Operand of_x = Operand::make(block.x.shape);
  const Operand work = Operand::make({slabs, block.work_room()});
  const WeightGradients of_weights(block.weights, std::ranges::count(back.flags.subspan(1), 1) > 0, slabs);
  for_slabs(block, [&](Index index, const Block& slab) {
    slab.backward(slab.kept_in(floats_of(rows_of(kept)).row(index)), slab.tokens_in(gradient),
                  slab.tokens_in(of_x), of_weights.of_slab(index), floats_of(rows_of(work)).row(index));
  });
  Results results = of_weights.summed();
  results.insert(results.begin(), of_x.tensor);
  return results;
}

}  // namespace cpu_kernels
