// Taking over a Vision Transformer that was saved elsewhere: by timm, by MAE, by Hugging Face or by a run.
#pragma once

#include <graft/cpp/vit.hpp>

#include <algorithm>
#include <map>

namespace graft::vit {

using NamedTensors = std::map<std::string, Tensor>;

namespace detail {

/// From Hugging Face's name to timm's. Query, key and value become parts of qkv.
inline std::string timm_name(std::string name) {
  static const std::vector<std::pair<std::string, std::string>> parts{
      {".vit.", "."},
      {".embeddings.cls_token", ".cls_token"},
      {".embeddings.position_embeddings", ".pos_embed"},
      {".embeddings.patch_embeddings.projection.", ".patch_embed.proj."},
      {".encoder.layer.", ".blocks."},
      {".decoder.decoder_layers.", ".decoder_blocks."},
      {".decoder.decoder_", ".decoder_"},
      {".decoder.mask_token", ".mask_token"},
      {".layernorm_before.", ".norm1."},
      {".layernorm_after.", ".norm2."},
      {".layernorm.", ".norm."},
      {".attention.attention.", ".attn.qkv."},
      {".attention.output.dense.", ".attn.proj."},
      {".intermediate.dense.", ".mlp.fc1."},
      {".output.dense.", ".mlp.fc2."},
      {".classifier.", ".head."}};
  name.insert(0, ".");
  for (const auto& [theirs, ours] : parts) {
    if (const size_t at = name.find(theirs); at != std::string::npos) name.replace(at, theirs.size(), ours);
  }
  return name.substr(1);
}

inline void join_qkv(NamedTensors& tensors) {
  constexpr std::string_view query = "query.";
  for (const auto& entry : NamedTensors(tensors)) {
    const std::string& name = entry.first;
    const size_t at = name.find(query);
    if (at == std::string::npos) continue;
    const auto sibling = [&](const char* part) { return std::string(name).replace(at, query.size(), part); };
    if (!tensors.contains(sibling("key.")) || !tensors.contains(sibling("value."))) continue;
    tensors[sibling("")] = cat({entry.second, tensors[sibling("key.")], tensors[sibling("value.")]});
    for (const char* part : {"query.", "key.", "value."}) tensors.erase(sibling(part));
  }
}

}  // namespace detail

/// A file's tensors under timm's names, without whatever stands in front of those.
inline NamedTensors import_tensors(const MapView& foreign) {
  constexpr std::string_view landmark = "cls_token";
  NamedTensors renamed;
  for (const std::string& name : foreign.keys()) renamed[detail::timm_name(name)] = foreign[name];
  detail::join_qkv(renamed);

  std::string_view shortest;
  for (const auto& [name, tensor] : renamed) {
    if (name.ends_with(landmark) && (shortest.empty() || name.size() < shortest.size())) shortest = name;
  }
  const std::string_view prefix = shortest.substr(0, shortest.size() - landmark.size());
  NamedTensors tensors;
  for (const auto& [name, tensor] : renamed)
    tensors[name.substr(name.starts_with(prefix) ? prefix.size() : 0)] = tensor;
  return tensors;
}

/// Reads the description that came with some weights, and answers with a model's options. It is the
/// body of the method "import_options"; see docs/checkpoints.md.
class OptionImport {
 public:
  OptionImport(const MapView& theirs, Map own) : theirs_(theirs), own_(std::move(own)) {}

  /// Whether it describes one of these plugins' runs, or these of Hugging Face's model types.
  bool is(std::initializer_list<std::string_view> kinds) const {
    return std::ranges::any_of(std::array{"plugin", "model_type"}, [&](const char* key) {
      return theirs_.has(key) && std::ranges::count(kinds, theirs_.text(key)) > 0;
    });
  }

  /// Sets `option` to what a run has under that name, or Hugging Face under `alias`.
  void take(const char* option, const char* alias = "") const {
    graft_value value;
    for (const char* key : {option, alias}) {
      if (host().map_get(theirs_.handle(), key, &value) != 0 && value.kind != GRAFT_VALUE_NONE)
        graft::detail::check(host().map_set(own_.mutable_handle(), option, &value));
    }
  }

  /// The options of Sizes.
  void take_sizes() const {
    if (theirs_.has("hidden_act") && theirs_.text("hidden_act") != "gelu") {
      throw InputError("the weights are for the activation '", theirs_.text("hidden_act"),
                       "', but this model has the exact GELU.");
    }
    take("patch_size");
    take("width", "hidden_size");
    take("depth", "num_hidden_layers");
    take("heads", "num_attention_heads");
    take("norm_eps", "layer_norm_eps");
    take("mlp_ratio");
    take_ratio("mlp_ratio", "intermediate_size", "hidden_size");
  }

  /// Sets `option` to the quotient of two of their integers.
  void take_ratio(const char* option, const char* over, const char* under) const {
    if (!theirs_.has(over) || !theirs_.has(under)) return;
    own_.set(option,
             static_cast<double>(theirs_.integer(over)) / static_cast<double>(theirs_.integer(under)));
  }

 private:
  MapView theirs_;
  Map own_;
};

}  // namespace graft::vit
