// Handing a Vision Transformer to Hugging Face's transformers, for the hook `export_folder`. graft.hpp does
// not include this header, which needs nlohmann_json.
#pragma once

#include <graft/cpp/vit.hpp>
#include <nlohmann/json.hpp>

namespace graft::vit {

using HubConfig = nlohmann::ordered_json;

namespace detail {

/// From timm's name to the one in the hub's files, with the encoder below `base`. "qkv" has yet to be split.
inline std::string hub_name(std::string name, const std::string& base) {
  const std::vector<std::pair<std::string, std::string>> starts{
      {"cls_token", base + ".embeddings.cls_token"},
      {"pos_embed", base + ".embeddings.position_embeddings"},
      {"patch_embed.proj.", base + ".embeddings.patch_embeddings.projection."},
      {"blocks.", base + ".encoder.layer."},
      {"norm.", base + ".layernorm."},
      {"fc_norm.", base + ".pooler.layernorm."},
      {"head.", "classifier."},
      {"mask_token", "decoder.mask_token"},
      {"decoder_blocks.", "decoder.decoder_layers."},
      {"decoder_", "decoder.decoder_"}};
  const std::vector<std::pair<std::string, std::string>> parts{
      {".norm1.", ".layernorm_before."},           {".norm2.", ".layernorm_after."},
      {".attn.qkv.", ".attention.attention.qkv."}, {".attn.proj.", ".attention.output.dense."},
      {".mlp.fc1.", ".intermediate.dense."},       {".mlp.fc2.", ".output.dense."}};
  for (const auto& [ours, theirs] : starts) {
    if (!name.starts_with(ours)) continue;
    name.replace(0, ours.size(), theirs);
    break;
  }
  for (const auto& [ours, theirs] : parts) {
    if (const size_t at = name.find(ours); at != std::string::npos) name.replace(at, ours.size(), theirs);
  }
  return name;
}

/// One side if it is a square, which is all that some readers take.
inline HubConfig sides_of(Extent extent) {
  return extent.rows == extent.columns ? HubConfig(extent.rows) : HubConfig{extent.rows, extent.columns};
}

inline Extent image_extent(const Patches& patches) {
  return {patches.grid.rows * patches.patch.rows, patches.grid.columns * patches.patch.columns};
}

}  // namespace detail

/// Adds `own` to `foreign` under the hub's names. `base` is transformers' name for the encoder, such as
/// "vit". The biases of the keys may be left out: each adds the same to all of a query's scores, and softmax
/// undoes it.
inline void export_tensors(const MapView& own, const Map& foreign, const std::string& base,
                           bool key_biases = true) {
  constexpr std::string_view joined = "qkv";
  for (const std::string& key : own.keys()) {
    const std::string name = detail::hub_name(key, base);
    const size_t at = name.find(joined);
    if (at == std::string::npos) {
      foreign.set(name, own[key]);
      continue;
    }
    const std::vector<Tensor> thirds = own[key].unflatten(0, {3, -1}).unbind(0);
    for (size_t i = 0; const char* part : {"query", "key", "value"}) {
      const std::string whole = std::string(name).replace(at, joined.size(), part);
      if (key_biases || !whole.ends_with(".key.bias")) foreign.set(whole, thirds[i]);
      ++i;
    }
  }
}

/// The members of config.json for the stack whose tensors are `<prefix>blocks.*`.
inline HubConfig stack_config(const MapView& own, const nn::TransformerOptions& sizes,
                              const std::string& prefix) {
  return {{prefix + "hidden_size", sizes.width},
          {prefix + "num_hidden_layers", sizes.depth},
          {prefix + "num_attention_heads", sizes.heads},
          {prefix + "intermediate_size", own[prefix + "blocks.0.mlp.fc1.bias"].size(0)}};
}

/// config.json for transformers' class `architecture`, with all that describes the encoder.
inline HubConfig encoder_config(const char* architecture, const char* model_type, const MapView& own,
                                const Patches& patches, const nn::TransformerOptions& sizes) {
  HubConfig config = {{"architectures", HubConfig::array({architecture})},
                      {"model_type", model_type},
                      {"image_size", detail::sides_of(detail::image_extent(patches))},
                      {"patch_size", detail::sides_of(patches.patch)},
                      {"num_channels", patches.channels},
                      {"hidden_act", "gelu"},
                      {"layer_norm_eps", sizes.norm_eps}};
  config.update(stack_config(own, sizes, ""));
  return config;
}

/// `subject` names what would have to take them.
inline void require_squares(const Patches& patches, const char* subject) {
  const Extent image = detail::image_extent(patches);
  if (image.rows == image.columns && patches.patch.rows == patches.patch.columns) return;
  throw InputError(subject, " takes only square images and patches, but the images are ", image,
                   " and model.patch_size is ", patches.patch, ". Export a .safetensors file instead.");
}

inline void set_config(const Map& files, const HubConfig& config) {
  const std::string text = config.dump(2, ' ', false, HubConfig::error_handler_t::replace) + '\n';
  files.set("config.json", text.c_str());
}

}  // namespace graft::vit
