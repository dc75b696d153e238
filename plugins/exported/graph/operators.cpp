#include "graph/operators.h"

#include <map>

namespace exported {
namespace {

/// The private operators that PyTorch's own layers and decompositions leave in a graph, as prefixes. Other
/// private ones are refused: they print, or trust their callers to have checked sizes and indices.
constexpr std::array private_operators{"__",
                                       "_adaptive_avg_pool",
                                       "_assert_",
                                       "_cdist_forward",
                                       "_conj",
                                       "_convolution",
                                       "_embedding_bag",
                                       "_fft_",
                                       "_functional_assert_",
                                       "_functional_sym_",
                                       "_fused_rms_norm",
                                       "_grouped_mm",
                                       "_is_all_true",
                                       "_is_any_true",
                                       "_linalg_",
                                       "_local_scalar_dense",
                                       "_log_softmax",
                                       "_native_batch_norm_legit",
                                       "_pack_padded_sequence",
                                       "_pad_",
                                       "_pdist_forward",
                                       "_prelu_kernel",
                                       "_safe_softmax",
                                       "_sample_dirichlet",
                                       "_scaled_dot_product_",
                                       "_shape_as_tensor",
                                       "_softmax",
                                       "_standard_gamma",
                                       "_to_copy",
                                       "_trilinear",
                                       "_unique",
                                       "_unsafe_view",
                                       "_upsample_",
                                       "_weight_norm"};

/// Parts of the names of operators that open files, swap or resize a tensor's memory, take unchecked
/// indices, or belong to other kinds of tensor.
constexpr std::array refused_parts{"file",   "backward",  "resize",        "set_data", "record_stream",
                                   "sparse", "nested",    "mkldnn",        "cudnn",    "miopen",
                                   "fbgemm", "quantized", "segment_reduce"};

bool is_allowed(const Node& node) {
  const std::string_view name = node.name();
  const auto starts_with = [&](const char* prefix) { return name.starts_with(prefix); };
  const auto has = [&](const char* part) { return name.find(part) != std::string_view::npos; };
  return name != "set" && name != "set_" && std::ranges::none_of(refused_parts, has) &&
         (!name.starts_with('_') || std::ranges::any_of(private_operators, starts_with));
}

graft::Op find_operator(const Node& node) {
  try {
    return graft::Op(node.target.c_str());
  } catch (const graft::Error&) {
    throw InputError("it calls the unknown operator ", node.target, node.where(),
                     ". Export it with the PyTorch version that `graft --version` names");
  }
}

}  // namespace

void require_allowed(const Node& node) {
  if (!node.target.starts_with("aten::") || node.target.find('\0') != std::string::npos) {
    throw InputError(
        "it calls the unknown operator ", node.target, node.where(),
        ". graft has only ATen's, so write that part with PyTorch's own functions and export it again");
  }
  if (!is_allowed(node)) {
    throw InputError("it calls ", node.target, node.where(),
                     ", which is not allowed: a graph may compute on dense tensors, and do nothing else");
  }
}

size_t Schema::position(std::string_view name) const {
  return static_cast<size_t>(std::ranges::find(parameters, name, &Parameter::name) - parameters.begin());
}

const Schema& schema_of(const Node& node) {
  static std::map<std::string, Schema> known;
  if (const auto found = known.find(node.target); found != known.end()) return found->second;

  const graft::Op op = find_operator(node);
  const graft::Map given = graft::schema_of(op);
  Schema schema{op.handle(), {}, given.texts("results").size(), given.flag("random")};
  const std::vector<int64_t> written = given.integers("written");
  const std::vector<int64_t> aliased = given.integers("aliased");
  for (const std::string& name : given.texts("names")) {
    const size_t i = schema.parameters.size();
    schema.parameters.push_back({name, written[i] != 0, aliased[i] != 0});
  }
  return known.emplace(node.target, std::move(schema)).first->second;
}

}  // namespace exported
