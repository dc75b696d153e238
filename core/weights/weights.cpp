#include "weights/weights.h"

#include <algorithm>
#include <array>
#include <set>

#include "archive/zip.h"
#include "base/bytes.h"
#include "weights/stored_array.h"
#include "weights/torch_tensors.h"

namespace graft::core {
namespace {

using namespace std::string_view_literals;

/// The keys that checkpoints keep a model under, the surest first.
constexpr std::array model_keys{"state_dict"sv, "model_state_dict"sv, "model_state"sv, "model"sv, "module"sv,
                                "net"sv,        "network"sv,          "weights"sv,     "params"sv};
/// Words in the keys of what training keeps beside a model, and of a model's averaged copy.
constexpr std::array training_words{"opt"sv,       "optim"sv,     "optimizer"sv,  "optimizers"sv,
                                    "optimiser"sv, "scheduler"sv, "schedulers"sv, "scaler"sv,
                                    "rng"sv,       "callbacks"sv, "loops"sv};
constexpr std::array average_words{"ema"sv, "swa"sv};
constexpr std::array wrapper_prefixes{"module."sv, "_orig_mod."sv, "_fsdp_wrapped_module."sv};

bool is_npy(std::string_view bytes) { return bytes.starts_with("\x93NUMPY"); }

bool is_zip(std::string_view bytes) { return bytes.starts_with(zip::local_header_magic); }

bool is_safetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes.substr(4, 5) == "\0\0\0\0{"sv;
}

bool has_word(const std::string& key, std::span<const std::string_view> words) {
  const std::vector<std::string> parts = split(lower_case(key), '_');
  return std::ranges::find_first_of(parts, words) != parts.end();
}

/// Some of a file's tensors, whose paths agree in their first `depth` keys.
struct Selection {
  std::vector<const TorchTensor*> tensors;
  size_t depth = 0;

  bool is_nested(const TorchTensor* tensor) const { return tensor->path.size() > depth + 1; }

  /// The keys that lead on to a container.
  std::set<std::string> branches() const {
    std::set<std::string> keys;
    for (const TorchTensor* tensor : tensors) {
      if (is_nested(tensor)) keys.insert(tensor->path[depth]);
    }
    return keys;
  }

  void enter(const std::string& key) {
    std::erase_if(
        tensors, [&](const TorchTensor* tensor) { return !is_nested(tensor) || tensor->path[depth] != key; });
    ++depth;
  }

  /// Returns whether there was a key that is known to hold a model.
  bool enter_model_key() {
    const std::set<std::string> keys = branches();
    auto found = keys.end();
    for (const std::string_view wanted : model_keys) {
      if (found == keys.end()) found = std::ranges::find(keys, wanted, lower_case);
    }
    if (found != keys.end()) enter(*found);
    return found != keys.end();
  }

  void drop_branches(std::span<const std::string_view> words) {
    std::erase_if(tensors, [&](const TorchTensor* tensor) {
      return is_nested(tensor) && has_word(tensor->path[depth], words);
    });
  }
};

/// The model's tensors. docs/formats.md states the rules.
Selection select_model(const std::vector<TorchTensor>& tensors) {
  Selection model;
  for (const TorchTensor& tensor : tensors) {
    if (!tensor.of_optimizer) model.tensors.push_back(&tensor);
  }
  if (!model.enter_model_key()) {
    model.drop_branches(training_words);
    Selection plain = model;
    plain.drop_branches(average_words);
    if (2 * plain.tensors.size() >= model.tensors.size() - plain.tensors.size()) model = plain;
    // A few loose tensors beside one dict of many are statistics, such as the last loss.
    const std::set<std::string> keys = model.branches();
    const size_t nested = std::ranges::count_if(
        model.tensors, [&](const TorchTensor* tensor) { return model.is_nested(tensor); });
    if (keys.size() != 1 || 2 * nested <= model.tensors.size()) return model;
    model.enter(*keys.begin());
  }
  while (model.enter_model_key()) {
  }
  return model;
}

Weights from_torch(std::string format, TorchContent content, const fs::path& path) {
  if (content.tensors.empty()) {
    throw InputError("it has no tensors in dicts, lists or modules; save the model's state_dict()");
  }
  Weights weights{.format = std::move(format)};
  for (size_t i = 0; i < content.tensors.size(); ++i) {
    TorchTensor& tensor = content.tensors[i];
    if (tensor.path.empty()) tensor.path = {path.stem()};
    if (!tensor.obstacle.empty()) continue;
    const std::string name = join(tensor.path, ".");
    if (!weights.everything.emplace(name, content.arrays[i]).second) {
      throw InputError("two of its tensors are named '", name, "'");
    }
  }
  const Selection model = select_model(content.tensors);
  if (!model.tensors.empty()) weights.under = join(std::span(model.tensors[0]->path).first(model.depth), ".");
  for (const TorchTensor* tensor : model.tensors) {
    if (!tensor->obstacle.empty()) {
      throw InputError("its tensor '", join(tensor->path, "."), "' ", tensor->obstacle);
    }
    weights.tensors.emplace(join(std::span(tensor->path).subspan(model.depth), "."),
                            content.arrays[tensor - content.tensors.data()]);
  }
  return weights;
}

Weights from_flat(std::string format, const Arrays& arrays) {
  return {.format = std::move(format), .tensors = arrays, .everything = arrays};
}

Array read_npy(const File& file) { return read_array(file, read_npy_header(file)); }

std::string_view why_unknown(std::string_view start) {
  if (start.empty()) return "it is empty";
  if (start.starts_with("version https://git-lfs")) {
    return "it is a Git LFS pointer; fetch the weights with git lfs pull";
  }
  if (start.starts_with("<!") || start.starts_with("<html")) {
    return "it is a web page, perhaps from a failed download";
  }
  if (start.starts_with('\x80')) {
    return "it is truncated, or a plain pickle; save the weights with torch.save";
  }
  if (start.size() > 262 && start.substr(257, 5) == "ustar") {
    return "it is a tar archive; if it is from PyTorch 0.1, load it there and save it again with a later "
           "torch.save";
  }
  return "it is not a safetensors, .npy or torch.save file";
}

Weights read_by_content(const fs::path& path) {
  File file = File::read(path);
  const std::string start = read_start(file, 512);
  if (is_zip(start)) return naming(path, [&] { return from_torch("torch", read_torch_zip(file), path); });
  if (is_legacy_torch(start)) {
    return naming(path, [&] { return from_torch("torch-legacy", read_legacy_torch(file), path); });
  }
  if (is_npy(start)) return from_flat("npy", {{path.stem(), read_npy(file)}});
  if (is_safetensors(start)) return from_flat("safetensors", SafetensorsReader(std::move(file)).read_all());
  throw InputError(path, ": ", why_unknown(start));
}

std::string wrapper_prefix(const Arrays& tensors) {
  if (tensors.empty()) return "";
  // The names are sorted, so all share what the first and the last do.
  const std::string_view first = tensors.begin()->first;
  const std::string_view last = tensors.rbegin()->first;
  size_t length = 0;
  while (true) {
    const auto* found = std::ranges::find_if(wrapper_prefixes, [&](std::string_view wrapper) {
      return first.substr(length).starts_with(wrapper) && last.substr(length).starts_with(wrapper);
    });
    if (found == wrapper_prefixes.end()) return std::string(first.substr(0, length));
    length += found->size();
  }
}

}  // namespace

bool is_weights(std::string_view first_bytes) {
  return is_zip(first_bytes) || is_legacy_torch(first_bytes) || is_npy(first_bytes) ||
         is_safetensors(first_bytes);
}

std::string read_weights_note(const fs::path& path) {
  try {
    File file = File::read(path);
    const std::string start = read_start(file, 16);
    if (is_safetensors(start)) {
      const SafetensorsReader reader(std::move(file));
      return reader.metadata().contains(weights_note_key) ? reader.metadata().at(weights_note_key) : "";
    }
    if (!is_zip(start)) return "";
    const std::map<std::string, zip::Member> members = zip::read_directory(file);
    const auto member = members.find(str("archive/", weights_note_key));
    if (member == members.end() || member->second.size > file.size()) return "";
    std::string note(member->second.size, '\0');
    zip::read_member(file, member->second, note.data());
    return note;
  } catch (const InputError&) {
    return "";  // read_weights() says what is wrong with it.
  }
}

Weights read_weights(const fs::path& path) {
  Weights weights = read_by_content(path);
  weights.prefix = wrapper_prefix(weights.tensors);
  return weights;
}

}  // namespace graft::core
