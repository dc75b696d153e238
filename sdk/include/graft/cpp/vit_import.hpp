// Taking over a Vision Transformer that was saved elsewhere: by timm, by MAE, by Hugging Face or by a run.
#pragma once

#include <graft/cpp/vit.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

namespace graft::vit {

using NamedTensors = std::map<std::string, Tensor>;

namespace detail {

/// From Hugging Face's name to timm's. Query, key and value become parts of qkv.
inline std::string timm_name(std::string name) {
  static const std::vector<std::pair<std::string, std::string>> parts{
      {".vit.", "."},
      {".beit.pooler.layernorm.", ".fc_norm."},
      {".beit.", "."},
      {".timm_model.", "."},
      {".embeddings.cls_token", ".cls_token"},
      {".embeddings.position_embeddings", ".pos_embed"},
      {".embeddings.patch_embeddings.projection.", ".patch_embed.proj."},
      {".decoder.decoder_encoder.layer.", ".decoder_blocks."},
      {".encoder.layer.", ".blocks."},
      {".layers.", ".blocks."},
      {".decoder.decoder_layers.", ".decoder_blocks."},
      {".decoder.decoder_", ".decoder_"},
      {".decoder.mask_token", ".mask_token"},
      {".layernorm_before.", ".norm1."},
      {".layernorm_after.", ".norm2."},
      {".layernorm.", ".norm."},
      {".attention.attention.", ".attn.qkv."},
      {".attention.q_proj.", ".attn.qkv.query."},
      {".attention.k_proj.", ".attn.qkv.key."},
      {".attention.v_proj.", ".attn.qkv.value."},
      {".attention.o_proj.", ".attn.proj."},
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
  for (const std::string& name : foreign.keys()) {
    renamed[detail::timm_name(name)] = foreign[name];
    // The layout of a classifier with mean pooling has no biases for the keys, which have no effect.
    if (constexpr std::string_view bias = "query.bias"; name.starts_with("beit.") && name.ends_with(bias)) {
      renamed.try_emplace(detail::timm_name(name.substr(0, name.size() - bias.size()) + "key.bias"),
                          zeros_like(foreign[name]));
    }
  }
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
      const std::string kind = theirs_.has(key) ? theirs_.text(key) : "";
      return std::ranges::count(kinds, kind.substr(0, kind.find('@'))) > 0;
    });
  }

  /// Whether it is a config.json of timm's.
  bool is_timm() const { return theirs_.has("architecture"); }
  /// Whether it describes some Transformer, as timm or Hugging Face do. If that is no ViT, its tensors will
  /// say so.
  bool is_transformer() const { return is_timm() || theirs_.has("num_attention_heads"); }

  /// Lets the config differ in these options, and in those that the tensors' shapes show.
  void leave_free(std::vector<std::string> options) const {
    options.insert(options.end(), {"patch_size", "*width", "*depth", "*mlp_ratio"});
    own_.set("graft.free", options);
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
    if (is_timm()) take_timm_sizes();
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
  /// timm names an architecture, such as vit_small_patch16_224, and under model_args what departs from it.
  void take_timm_sizes() const {
    static const std::map<std::string, std::array<int64_t, 3>> families{{"tiny", {192, 12, 3}},
                                                                        {"small", {384, 12, 6}},
                                                                        {"base", {768, 12, 12}},
                                                                        {"large", {1024, 24, 16}},
                                                                        {"huge", {1280, 32, 16}}};
    const std::string name = theirs_.text("architecture");
    std::vector<std::string> words;
    std::istringstream text(name);
    for (std::string word; std::getline(text, word, '_');) words.push_back(word);
    const auto is_number = [](const std::string& word) {
      return !word.empty() && word.size() < 5 && word.find_first_not_of("0123456789") == std::string::npos;
    };
    const bool plain = words.size() == 4 && (words[0] == "vit" || words[0] == "deit") &&
                       families.contains(words[1]) && words[2].starts_with("patch") &&
                       is_number(words[2].substr(5)) && is_number(words[3]);
    if (plain) {
      const auto [width, depth, heads] = families.at(words[1]);
      own_.set("patch_size", std::stoll(words[2].substr(5)));
      own_.set("width", width);
      own_.set("depth", depth);
      own_.set("heads", heads);
    } else if (!theirs_.has("model_args.num_heads") &&
               (!theirs_.has("graft.stated") ||
                std::ranges::count(theirs_.texts("graft.stated"), "heads") == 0)) {
      throw InputError("it is timm's ", name,
                       ", whose sizes this model does not know. If that is a plain ViT, ",
                       "state model.heads, width, depth and patch_size.");
    }
    take("patch_size", "model_args.patch_size");
    take("width", "model_args.embed_dim");
    take("depth", "model_args.depth");
    take("heads", "model_args.num_heads");
    take("mlp_ratio", "model_args.mlp_ratio");
    for (const auto& [key, usual] :
         {std::pair{"model_args.act_layer", "gelu"}, {"model_args.norm_layer", "layernorm"}}) {
      if (theirs_.has(key) && theirs_.text(key) != usual) {
        throw InputError("the weights are for ", key, " '", theirs_.text(key), "', but this model has ",
                         usual, '.');
      }
    }
  }

  MapView theirs_;
  Map own_;
};

}  // namespace graft::vit
