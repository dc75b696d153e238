// Scores have a row for each key and a column for each query. So a vector holds the scores of several
// queries, and a softmax needs no sum across its lanes.
#include "layer/attention.h"

#include <cmath>

#include "elements/exponential.h"
#include "host.h"

namespace cpu_kernels {
namespace {

/// In a block.
constexpr Index most_queries = 4 * line;

/// Some queries of one head.
struct Queries {
  Index head;
  Range rows;

  AnyMatrix in(const Heads& heads) const { return heads[head].block(rows, {0, heads.first.columns}); }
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
    if (wide_vectors) return most_queries;
    return call.causal || call.mask.memory != nullptr || call.k.first.rows > 512 ? 2 * line : most_queries;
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

Panels packed_in_float32(const AnyMatrix& matrix, bool transposes, Scratch& scratch) {
  thread_local Scratch for_floats;
  const Matrix floats = in_float32(matrix, for_floats);
  return packed(transposes ? floats.transposed() : floats, scratch);
}

/// The b of some products. In float32 it is packed once for them all.
class Factor {
 public:
  Factor(const Attention& call, const AnyMatrix& b, Scratch& scratch)
      : b_(b),
        packed_(call.rounds() ? Panels() : packed_in_float32(b, false, scratch)),
        is_narrow_(call.has_narrow_heads()) {}

  /// c = addend + a · its rows from `first` on
  void times(const Matrix& a, Index first, const Panels& c, const Panels& addend = {}) const {
    if (packed_.data == nullptr) {
      multiply({a, b_.block({first, first + a.columns}, {0, b_.columns}), c, addend, {}, true});
    } else {
      compute({a, packed_.from(first, 0), c, b_.columns, addend});
    }
  }

  /// c = scoresᵀ · its rows from `first` on
  void weighted_by(const Matrix& scores, Index first, const Matrix& c) const {
    if (!is_narrow_) {
      times(scores.transposed(), first, panels_of(c));
      return;
    }
    alignas(line_bytes) std::array<float, lanes / 2 * most_queries> memory;
    const Matrix turned{memory.data(), b_.columns, scores.columns, most_queries};
    compute({{packed_.from(first, 0).data, b_.columns, scores.rows, 1, packed_.row_stride},
             panels_of(scores),
             panels_of(turned),
             scores.columns});
    transpose(turned, c);
  }

 private:
  AnyMatrix b_;
  Panels packed_;
  bool is_narrow_;
};

/// As the `left` of `against` must be.
AnyMatrix for_products(const Attention& call, const AnyMatrix& matrix, Scratch& scratch) {
  if (call.rounds()) return matrix;
  return in_float32(matrix, scratch);
}

/// addend + scale · left · rightᵀ, in whole vectors.
Matrix against(const Attention& call, const AnyMatrix& left, const AnyMatrix& right, float scale,
               const Panels& addend, Scratch& scratch) {
  const Index stride = skewed(right.rows);
  const Matrix result{scratch.reserve(left.rows * stride), left.rows, right.rows, stride};
  if (call.rounds()) {
    const auto finish = [=](Range rows, Range /*columns*/) HWY_FLATTEN {
      for (Index i = rows.begin; i < rows.end; ++i) {
        for_vectors(result.columns, [&](Index j, Index n) {
          const Vec start = addend.data == nullptr ? splat(0) : load(addend.from(i, j).data);
          store(result.row(i) + j, hn::MulAdd(load(result.row(i) + j, n), splat(scale), start));
        });
      }
    };
    multiply({left, right.transposed(), panels_of(result), {}, {.finish = {std::cref(finish)}}, true});
    return result;
  }
  thread_local Scratch for_right;
  const Panels across = packed_in_float32(right, true, for_right);
  for (Index column = 0; scale != 1 && column < right.rows; column += line)
    scale_into(across.from(0, column).data, across.from(0, column).data, scale, right.columns * line);
  compute({floats_of(left), across, panels_of(result), round_up(right.rows, lanes), addend});
  return result;
}

struct Scores {
  Scores(const Attention& call, const AnyMatrix& all_keys, const Queries& queries)
      : keys{0, call.causal ? std::min(queries.rows.end, all_keys.rows) : all_keys.rows} {
    thread_local std::array<Scratch, 3> scratch;
    Panels addend;
    if (call.mask.memory != nullptr) {
      const Matrix mask = mask_rows(call, queries, scratch[0]);
      keys = without_hidden(mask, keys);
      addend = packed(mask.block({0, mask.rows}, keys).transposed(), scratch[1]);
    }
    // Scaling before the largest score is taken away keeps its exponent at exactly 0.
    values = against(call, all_keys.block(keys, {0, all_keys.columns}), queries.in(call.q), call.scale,
                     addend, scratch[2]);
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
  const Matrix logs = floats_of(queries.in(call.log_sums));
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
  const Matrix logs = floats_of(queries.in(call.log_sums));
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

const char* algorithm_of(const Attention& call) {
  return call.has_narrow_heads() ? "cpu_kernels::narrow_attention" : "cpu_kernels::attention";
}

void set_to_zero(const Matrix& matrix) {
  for (Index i = 0; i < matrix.rows; ++i) fill(matrix.row(i), 0, matrix.columns);
}

/// The mask is added after the scaling. Only `keys` have a row in `of_scores`, and the others no weight.
void write_mask_gradient(const Matrix& of_mask, Range keys, const Matrix& of_scores, float scale) {
  set_to_zero(of_mask.block({0, keys.begin}, {0, of_mask.columns}));
  for (Index key = keys.begin; key < keys.end; ++key)
    scale_into(of_mask.row(key), of_scores.row(key - keys.begin), 1 / scale, of_mask.columns);
  set_to_zero(of_mask.block({keys.end, of_mask.rows}, {0, of_mask.columns}));
}

}  // namespace

Operand as_heads(const Operand& x) { return is_heads(x) ? x : x.in_format(graft::Format::contiguous); }

Heads heads_of(const Operand& x) {
  return {{x.numbers, x.shape[2], x.rank() == 4 ? x.shape[3] : 1, x.strides[2]},
          x.shape[0],
          x.shape[1],
          x.strides[0],
          x.strides[1]};
}

Operand with_heads_inside(std::span<const Index> shape, DType type) {
  static const graft::Op empty("aten::empty_permuted");
  const Shape order = shape.size() == 4 ? Shape{0, 2, 1, 3} : Shape{0, 2, 1};
  return Operand(empty.tensor({Shape(shape.begin(), shape.end()), order, type, {}, graft::Device::cpu}));
}

void Attention::forward(const Heads& out) const {
  const Section section(algorithm_of(*this));
  const AttentionTasks tasks(*this);
  tasks.run([&](Index key_head, Index share) {
    thread_local std::array<Scratch, 3> scratch;
    const Factor values(*this, v[key_head], scratch[0]);
    const AnyMatrix all_keys = for_products(*this, k[key_head], scratch[2]);
    tasks.for_blocks(key_head, share, [&](const Queries& queries) {
      const Scores scores(*this, all_keys, queries);
      std::array<float, most_queries> inverses;
      exponentiate(*this, queries, scores, inverses.data());
      const AnyMatrix result = queries.in(out);
      const Matrix sums = room_for(result, scratch[1]);
      values.weighted_by(scores.values, scores.keys.begin, sums);
      for (Index i = 0; i < sums.rows; ++i) scale_into(result.row(i), sums.row(i), inverses[i], sums.columns);
    });
  });
}

void Attention::backward(const Heads& gradient, const Heads& of_q, const Heads& of_k, const Heads& of_v,
                         const std::optional<Heads>& of_mask) const {
  const Section section(algorithm_of(*this));
  const AttentionTasks tasks(*this);
  const Index length = k.first.rows;
  // The first share sums the gradients of keys and values where they will stay, unless that would round them.
  const Index first_apart = tasks.shares() > 1 && is_mixed ? 0 : 1;
  const Index size = length * std::max(k.first.columns, v.first.columns);
  const Operand others =
      tasks.shares() > 1 ? Operand::make({(tasks.shares() - first_apart) * k.count(), 2, size}) : Operand();
  const auto result_of = [&](Index which, Index key_head) { return (which == 0 ? of_k : of_v)[key_head]; };
  const auto sums_of = [&](Index which, Index key_head, Index share) {
    const AnyMatrix own = result_of(which, key_head);
    if (share < first_apart) return own;
    const Index place = (2 * (((share - first_apart) * k.count()) + key_head)) + which;
    return AnyMatrix{others.data + (place * size), length, own.columns, own.columns};
  };

  tasks.run([&](Index key_head, Index share) {
    struct Rooms {
      Scratch keys, values, packed_keys, packed_rows, of_keys, of_values, of_scores, of_queries;
    };
    thread_local Rooms room;
    const AnyMatrix all_keys = for_products(*this, k[key_head], room.keys);
    const AnyMatrix all_values = for_products(*this, v[key_head], room.values);
    const Factor keys(*this, all_keys, room.packed_keys);
    const std::array totals{sums_of(0, key_head, share), sums_of(1, key_head, share)};
    const std::array sums{room_for(totals[0], room.of_keys), room_for(totals[1], room.of_values)};
    std::ranges::for_each(sums, set_to_zero);
    tasks.for_blocks(key_head, share, [&](const Queries& queries) {
      const Scores scores(*this, all_keys, queries);
      const Matrix of_scores = against(*this, all_values.block(scores.keys, {0, v.first.columns}),
                                       queries.in(gradient), 1, {}, room.of_scores);
      softmax_backward(*this, queries, scores, of_scores);
      if (of_mask) {
        write_mask_gradient(floats_of((*of_mask)[queries.head].block({0, length}, queries.rows)), scores.keys,
                            of_scores, scale);
      }
      const auto add_up = [&](const Matrix& left, const Heads& right, const Matrix& total) {
        const Panels seen = panels_of(total).from(scores.keys.begin, 0);
        Factor(*this, queries.in(right), room.packed_rows).times(left, 0, seen, seen);
      };
      add_up(of_scores, q, sums[0]);
      add_up(scores.values, gradient, sums[1]);
      const Matrix of_queries = room_for(queries.in(of_q), room.of_queries);
      keys.weighted_by(of_scores, scores.keys.begin, of_queries);
      copy_matrix(queries.in(of_q), of_queries);
    });
    for (const size_t which : {0, 1}) copy_matrix(totals[which], sums[which]);
  });
  if (!others.present()) return;
  run_ranges(2 * k.count() * length, 8 * tasks.shares() * k.first.columns, [&](Range part) {
    for (Index i = part.begin; i < part.end; ++i) {
      const auto of_share = [&](Index share) { return sums_of(i / length % 2, i / length / 2, share); };
      for (Index share = tasks.shares() - 1; share > 0; --share)
        add_to(of_share(share - 1).row(i % length), of_share(share).row(i % length), of_share(0).columns);
      if (first_apart == 0) {
        copy(result_of(i / length % 2, i / length / 2).row(i % length), of_share(0).row(i % length),
             of_share(0).columns);
      }
    }
  });
}

}  // namespace cpu_kernels
