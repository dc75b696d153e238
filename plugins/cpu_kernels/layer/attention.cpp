// Scores have a row for each key and a column for each query. So a vector holds the scores of several
// queries, and a softmax needs no sum across its lanes.
#include "layer/attention.h"

#include <cmath>

#include "elements/exponential.h"

namespace cpu_kernels {
namespace {

/// Some queries of one head.
struct Queries {
  Index head;
  Range rows;

  Matrix in(const Heads& heads) const { return heads[head].block(rows, {0, heads.first.columns}); }
};

/// A task has one head of keys, and a share of the blocks of queries that look at it.
class AttentionTasks {
 public:
  explicit AttentionTasks(const Attention& call)
      : group_(call.q.heads / call.k.heads),
        blocks_(Split::at_most({0, call.q.first.rows}, block_length(call), line)),
        key_heads_(call.k.count()),
        work_(4 * call.q.count() * call.q.first.rows * call.k.first.rows *
              std::max(call.q.first.columns, 2 * line)),
        shares_(threads_for(work_) == 1
                    ? 1
                    : std::min(divide_up(3 * threads_for(work_), key_heads_), group_ * blocks_.count())) {}

  Index shares() const { return shares_; }

  void run(const std::function<void(Index key_head, Index share)>& body) const {
    run_tasks_for(work_, key_heads_ * shares_, [&](Index task) { body(task / shares_, task % shares_); });
  }

  /// Shares interleave, since under a causal mask the later blocks are the longer ones.
  template <class Body>
  void for_blocks(Index key_head, Index share, const Body& body) const {
    for (Index i = share; i < group_ * blocks_.count(); i += shares_)
      body(Queries{(key_head * group_) + (i % group_), blocks_[i / group_]});
  }

 private:
  /// Short blocks leave out more of the keys that are hidden, and keep many keys' scores in the cache.
  static Index block_length(const Attention& call) {
    if (wide_vectors) return 4 * line;
    return call.causal || call.mask.memory != nullptr || call.k.first.rows > 512 ? 2 * line : 4 * line;
  }

  Index group_;
  Split blocks_;
  Index key_heads_;
  Index work_;
  Index shares_;
};

/// What is added to the scores of these queries, with a row for each.
HWY_FLATTEN Matrix mask_rows(const Attention& call, const Queries& queries, Scratch& scratch) {
  const auto& [memory, is_boolean, strides] = call.mask;
  const Index keys = call.k.first.rows;
  const Index start = (queries.head / call.q.heads * strides[0]) +
                      (queries.head % call.q.heads * strides[1]) + (queries.rows.begin * strides[2]);
  if (!is_boolean) {
    return {const_cast<float*>(static_cast<const float*>(memory)) + start, queries.rows.size(), keys,
            strides[2], strides[3]};
  }
  const Index distinct = strides[2] == 0 ? 1 : queries.rows.size();
  const Matrix rows{scratch.reserve(distinct * skewed(keys)), queries.rows.size(), keys,
                    distinct == 1 ? 0 : skewed(keys)};
  const hn::Rebind<uint8_t, Floats> bytes;
  const hn::RebindToSigned<Floats> words;
  for (Index i = 0; i < distinct; ++i) {
    const uint8_t* flags = static_cast<const uint8_t*>(memory) + start + (i * strides[2]);
    Index key = 0;
    for (; strides[3] == 1 && key + lanes <= keys; key += lanes) {
      const auto hidden = hn::PromoteTo(words, hn::LoadU(bytes, flags + key)) == hn::Zero(words);
      store(rows.row(i) + key, hn::IfThenElseZero(hn::RebindMask(Floats(), hidden), splat(-INFINITY)));
    }
    for (; key < keys; ++key) rows.row(i)[key] = flags[key * strides[3]] == 0 ? -INFINITY : 0;
  }
  return rows;
}

/// `keys` without the groups at its ends that the mask hides from all its rows. One group always stays.
Range without_hidden(const Matrix& mask, Range keys) {
  const auto is_hidden = [&](Index first) {
    for (Index i = mask.rows; i-- > 0;) {
      for (Index j = 0; j < line; j += lanes) {
        if (!hn::AllTrue(Floats(), load(mask.row(i) + first + j) == splat(-INFINITY))) return false;
      }
    }
    return true;
  };
  if (mask.column_stride != 1) return keys;
  while (keys.size() > line && is_hidden(keys.end - line)) keys.end -= line;
  while (keys.size() > line && is_hidden(keys.begin)) keys.begin += line;
  return keys;
}

/// A row for each of `left`: its products with the packed columns of `across`.
Matrix against(const Matrix& left, const Panels& across, Index columns, const Panels& addend,
               Scratch& scratch) {
  const Index stride = skewed(columns);
  const Matrix result{scratch.reserve(left.rows * stride), left.rows, columns, stride};
  compute({left, across, panels_of(result), round_up(columns, lanes), addend});
  return result;
}

struct Scores {
  Scores(const Attention& call, const Matrix& all_keys, const Queries& queries)
      : keys{0, call.causal ? std::min(queries.rows.end, all_keys.rows) : all_keys.rows} {
    thread_local std::array<Scratch, 4> scratch;
    Panels addend;
    if (call.mask.memory != nullptr) {
      const Matrix mask = mask_rows(call, queries, scratch[0]);
      keys = without_hidden(mask, keys);
      addend = packed(mask.block({0, mask.rows}, keys).transposed(), scratch[1]);
    }
    // Scaling the queries, and not the scores, keeps the largest score's exponent at exactly 0.
    const Panels across = packed(queries.in(call.q).transposed(), scratch[2]);
    for (Index column = 0; column < queries.rows.size(); column += line) {
      float* panel = across.from(0, column).data;
      for (Index i = 0; i < all_keys.columns * line; i += lanes)
        store(panel + i, load(panel + i) * splat(call.scale));
    }
    values =
        against(all_keys.block(keys, {0, all_keys.columns}), across, queries.rows.size(), addend, scratch[3]);
    for (Index key = std::max(queries.rows.begin + 1, keys.begin); call.causal && key < keys.end; ++key)
      std::fill_n(values.row(key - keys.begin), key - queries.rows.begin, -INFINITY);
  }

  Range keys;  ///< Those that have a row.
  Matrix values{};
};

/// Calls `body(column, factors)` for each vector of queries. `factors(row)` are dropout's, or ones.
template <class Body>
HWY_INLINE void for_query_vectors(const Attention& call, const Queries& queries, Range keys,
                                  const Body& body) {
  for (Index column = 0; column < queries.rows.size(); column += lanes) {
    if (call.dropout.is_on()) {
      const auto streams =
          call.dropout.streams((queries.head * call.q.first.rows) + queries.rows.begin + column);
      body(column, [dropout = call.dropout, streams, keys](Index row) {
        return dropout.factors(streams, keys.begin + row);
      });
    } else {
      body(column, [](Index /*row*/) { return splat(1); });
    }
  }
}

HWY_INLINE Vec column_maxima(const Matrix scores, Index column) {
  std::array most{splat(-INFINITY), splat(-INFINITY)};
  for (Index key = 0; key < scores.rows; key += 2) {
    most[0] = hn::Max(most[0], load(scores.row(key) + column));
    most[1] = hn::Max(most[1], load(scores.row(std::min(key + 1, scores.rows - 1)) + column));
  }
  return hn::Max(most[0], most[1]);
}

/// Turns the scores into weights that are not yet divided by their sums, and gives the inverses of those. A
/// query that sees no key gets zeros.
HWY_FLATTEN void exponentiate(const Attention& call, const Queries& queries, const Scores scores,
                              float* inverses) {
  const Matrix logs = queries.in(call.log_sums);
  for_query_vectors(call, queries, scores.keys, [&](Index column, const auto factors) {
    Vec most = column_maxima(scores.values, column);
    most = hn::IfThenZeroElse(most == splat(-INFINITY), most);
    Vec total = splat(0);
    for (Index key = 0; key < scores.values.rows; ++key) {
      float* entry = scores.values.row(key) + column;
      const Vec weight = quick_exp(load(entry) - most);
      store(entry, weight * factors(key));
      total += weight;
    }
    total = hn::IfThenElse(total == splat(0), splat(1), total);
    store(inverses + column, splat(1) / total);
    std::array<std::array<float, lanes>, 2> each;
    store(each[0].data(), most);
    store(each[1].data(), total);
    for (Index i = 0; i < std::min(lanes, logs.rows - column); ++i)
      *logs.row(column + i) = each[0][i] + std::log(each[1][i]);
  });
}

/// Turns the scores into weights again, and the weights' gradient into that of the unscaled scores.
HWY_FLATTEN void softmax_backward(const Attention& call, const Queries& queries, const Scores scores,
                                  const Matrix of_scores) {
  const Matrix logs = queries.in(call.log_sums);
  const Vec scale = splat(call.scale);
  for_query_vectors(call, queries, scores.keys, [&](Index column, const auto factors) {
    std::array<float, lanes> offsets{};
    for (Index i = 0; i < std::min(lanes, logs.rows - column); ++i) offsets[i] = *logs.row(column + i);
    const Vec offset = load(offsets.data());
    Vec mean = splat(0);
    Vec total = splat(0);
    for (Index key = 0; key < of_scores.rows; ++key) {
      const Vec weight = quick_exp(load(scores.values.row(key) + column) - offset);
      store(scores.values.row(key) + column, weight);
      mean += weight * factors(key) * load(of_scores.row(key) + column);
      total += weight;
    }
    // The total is 1, unless a mask has added so much to all the scores that their log-sum has no digits
    // left.
    const Vec inverse = hn::IfThenZeroElse(total == splat(0), splat(1) / total);
    mean *= inverse;
    for (Index key = 0; key < of_scores.rows; ++key) {
      float* entry = of_scores.row(key) + column;
      const Vec weight = load(scores.values.row(key) + column) * inverse;
      store(entry, weight * scale * hn::MulSub(load(entry), factors(key), mean));
      store(scores.values.row(key) + column, weight * factors(key));
    }
  });
}

void set_to_zero(const Matrix& matrix) {
  for (Index i = 0; i < matrix.rows; ++i)
    for_vectors(matrix.columns, [row = matrix.row(i)](Index j, Index n) { store(row + j, splat(0), n); });
}

}  // namespace

Operand as_heads(const Operand& x) { return is_heads(x) ? x : x.in_format(graft::Format::contiguous); }

Heads heads_of(const Operand& x) {
  return {{x.data, x.shape[2], x.rank() == 4 ? x.shape[3] : 1, x.strides[2]},
          x.shape[0],
          x.shape[1],
          x.strides[0],
          x.strides[1]};
}

Operand with_heads_inside(std::span<const Index> shape) {
  static const graft::Op empty("aten::empty_permuted");
  const Shape order = shape.size() == 4 ? Shape{0, 2, 1, 3} : Shape{0, 2, 1};
  return Operand(
      empty.tensor({Shape(shape.begin(), shape.end()), order, graft::DType::f32, {}, graft::Device::cpu}));
}

void Attention::forward(const Heads& out) const {
  const AttentionTasks tasks(*this);
  tasks.run([&](Index key_head, Index share) {
    thread_local Scratch scratch;
    const Panels values = packed(v[key_head], scratch);
    tasks.for_blocks(key_head, share, [&](const Queries& queries) {
      const Scores scores(*this, k[key_head], queries);
      std::array<float, 4 * line> inverses;
      exponentiate(*this, queries, scores, inverses.data());
      const Matrix result = queries.in(out);
      compute(
          {scores.values.transposed(), values.from(scores.keys.begin, 0), panels_of(result), result.columns});
      for (Index i = 0; i < result.rows; ++i) scale_by(result.row(i), inverses[i], result.columns);
    });
  });
}

void Attention::backward(const Heads& gradient, const Heads& of_q, const Heads& of_k,
                         const Heads& of_v) const {
  const AttentionTasks tasks(*this);
  const Index length = k.first.rows;
  // The first share sums the gradients of keys and values where they will stay, and the others apart.
  const Index room = length * std::max(k.first.columns, v.first.columns);
  const Operand others =
      tasks.shares() > 1 ? Operand::make({(tasks.shares() - 1) * k.count(), 2, room}) : Operand();
  const auto sums_of = [&](Index which, Index key_head, Index share) {
    const Matrix own = (which == 0 ? of_k : of_v)[key_head];
    if (share == 0) return own;
    const Index place = (2 * (((share - 1) * k.count()) + key_head)) + which;
    return Matrix{others.data + (place * room), length, own.columns, own.columns};
  };

  tasks.run([&](Index key_head, Index share) {
    thread_local std::array<Scratch, 3> scratch;
    const Panels keys = packed(k[key_head], scratch[0]);
    const std::array sums{sums_of(0, key_head, share), sums_of(1, key_head, share)};
    std::ranges::for_each(sums, set_to_zero);
    tasks.for_blocks(key_head, share, [&](const Queries& queries) {
      const Scores scores(*this, k[key_head], queries);
      const Matrix of_scores =
          against(v[key_head].block(scores.keys, {0, v.first.columns}),
                  packed(queries.in(gradient).transposed(), scratch[1]), queries.rows.size(), {}, scratch[2]);
      softmax_backward(*this, queries, scores, of_scores);
      const auto add_up = [&](const Matrix& left, const Heads& right, const Matrix& total) {
        const Panels seen = panels_of(total).from(scores.keys.begin, 0);
        compute({left, packed(queries.in(right), scratch[1]), seen, total.columns, seen});
      };
      add_up(of_scores, q, sums[0]);
      add_up(scores.values, gradient, sums[1]);
      compute({of_scores.transposed(), keys.from(scores.keys.begin, 0), panels_of(queries.in(of_q)),
               q.first.columns});
    });
  });
  if (!others.present()) return;
  run_ranges(2 * k.count() * length, 8 * tasks.shares() * k.first.columns, [&](Range part) {
    for (Index i = part.begin; i < part.end; ++i) {
      const auto of_share = [&](Index share) { return sums_of(i / length % 2, i / length / 2, share); };
      for (Index share = 1; share < tasks.shares(); ++share)
        add_to(of_share(0).row(i % length), of_share(share).row(i % length), of_share(0).columns);
    }
  });
}

}  // namespace cpu_kernels
