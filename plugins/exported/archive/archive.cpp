#include "archive/archive.h"

namespace exported {
namespace {

constexpr const char* graph_member = "models/model.json";
constexpr const char* weights_folder = "data/weights/";
constexpr const char* weights_index = "data/weights/model_weights_config.json";
constexpr const char* constants_folder = "data/constants/";
constexpr const char* constants_index = "data/constants/model_constants_config.json";
constexpr const char* example_inputs = "data/sample_inputs/model.pt";

constexpr int64_t mebibyte = 1 << 20;
constexpr int64_t largest_json = 256 * mebibyte;

/// Only what a module's graph needs is handed on, which leaves out pickles and compiled code.
bool is_kept(std::string_view name) {
  constexpr std::array names{"archive_format", "archive_version", "byteorder",    ".data/version",
                             graph_member,     weights_index,     constants_index};
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
  return std::ranges::count(names, name) > 0 ||
         ((name.starts_with("extra/") || name.starts_with("data/constants/tensor_")) &&
          std::ranges::all_of(name, is_plain));
}

Tensor reinterpret(const Tensor& tensor, DType dtype) {
  static const graft::Op view("aten::view.dtype");
  return view.tensor({tensor, dtype});
}

Tensor view_of(const Tensor& bytes, const Payload& payload) {
  if (payload.elements() == 0) return graft::zeros(payload.shape, payload.dtype, graft::Device::cpu);
  static const graft::Op as_strided("aten::as_strided");
  const Tensor elements = reinterpret(bytes.narrow(0, 0, payload.bytes_spanned()), payload.dtype);
  return as_strided.tensor({elements, payload.shape, payload.strides, payload.offset});
}

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * std::max<int64_t>(shape[axis - 1], 1);
  return strides;
}

}  // namespace

Tensor to_bytes(std::string_view text) {
  return Tensor::from(std::vector<uint8_t>(text.begin(), text.end())).to(graft::Device::cpu);
}

std::string_view text_of(const Tensor& bytes) {
  graft_tensor_info info{.struct_size = sizeof info};
  graft::detail::check(graft::host().tensor_describe(bytes.handle(), &info));
  if (info.dtype != GRAFT_DTYPE_U8 || info.rank != 1)
    throw InputError("the checkpoint's copy of it is damaged");
  return {static_cast<const char*>(info.data), static_cast<size_t>(info.shape[0])};
}

Archive::Archive(const graft::Builder& builder, std::string key, const std::string& path)
    : key_(std::move(key)), path_(path) {
  const graft::Map kept = builder.kept_files();
  const std::string folder = key_ + '/';
  if (kept.has(key_) && text_of(kept[key_]) == path) {
    for (const std::string& name : kept.keys()) {
      if (name.starts_with(folder)) members_[name.substr(folder.size())] = kept[name];
    }
  } else {
    open(builder);
  }
  blaming([&] { read_indexes(); });
  builder.keep_file(key_, to_bytes(path));
  for (const auto& [name, bytes] : members_) builder.keep_file(folder + name, bytes);
}

void Archive::open(const graft::Builder& builder) {
  try {
    const graft::Zip& zip = zip_.emplace(builder.open_zip(path_));
    const std::vector<std::string> names = zip.names();
    const std::vector<int64_t> sizes = zip.sizes();
    if (!names.empty()) root_ = names[0].substr(0, names[0].find('/') + 1);
    for (size_t i = 0; i < names.size(); ++i) {
      if (!names[i].starts_with(root_)) continue;
      const std::string name = names[i].substr(root_.size());
      sizes_[name] = sizes[i];
      if (name.ends_with(".json") && sizes[i] > largest_json)
        throw InputError(path_, ": its ", name, " is past the limit of ", largest_json / mebibyte, " MiB");
      if (is_kept(name)) members_[name] = zip.read(names[i]);
    }
  } catch (const graft::Error& error) {
    if (error.code() != GRAFT_ERROR_INPUT) throw;
    throw InputError("model.", key_, " must be a whole file of torch.export.save, but ", error.what(), '.');
  }
}

Tensor Archive::member(const std::string& name) const {
  const auto found = members_.find(name);
  if (found == members_.end()) throw InputError("it lacks the member ", name);
  return found->second;
}

void Archive::read_indexes() {
  if (sizes_.contains("serialized_exported_program.json") || sizes_.contains("data/weights/model.pt"))
    throw InputError("it has an old format, with pickled weights; export it again with PyTorch 2.9 or later");
  if (!members_.contains(graph_member)) {
    throw InputError(
        "it holds no graph; write it with torch.export.save, and not with torch.save or torch.jit.save");
  }
  if (members_.contains("byteorder") && text_of(member("byteorder")) != "little")
    throw InputError("it was written on a big-endian machine");
  weights_ = read_payloads(text_of(member(weights_index)));
  constants_ = read_payloads(text_of(member(constants_index)));
  for (const auto& [name, payload] : weights_) ++storages_[payload.member].readers;
  check_sizes();
}

void Archive::check_sizes() const {
  int64_t allowed = 256 * mebibyte;
  for (const auto& [name, size] : sizes_) allowed += 64 * size;
  const auto check = [&](const std::string& name, const Payload& payload, int64_t size) {
    if (size == 0 && payload.elements() > 0) {
      throw InputError("its tensor '", name,
                       "' has no values; export a module with real weights, not meta or fake ones");
    }
    if (size < payload.bytes_spanned()) {
      throw InputError("it is damaged: its tensor '", name, "' needs ", payload.bytes_spanned(),
                       " bytes, but has ", size);
    }
    allowed -= payload.elements() * payload.element_size();
    if (zip_ && allowed < 0)
      throw InputError("its tensors expand past the limit of 256 MiB + 64 times their stored size");
  };
  for (const auto& [name, payload] : constants_)
    check(name, payload, std::ssize(text_of(member(constants_folder + payload.member))));
  if (!zip_) return;
  for (const auto& [name, payload] : weights_) {
    const auto size = sizes_.find(weights_folder + payload.member);
    if (size == sizes_.end()) throw InputError("it lacks the member ", weights_folder, payload.member);
    check(name, payload, size->second);
  }
}

Graph Archive::graph() const {
  return blaming([&] {
    Graph graph = read_graph(text_of(member(graph_member)));
    for (const State& state : graph.state) {
      const Payloads& payloads = state.kind == State::Kind::constant ? constants_ : weights_;
      const auto payload = payloads.find(state.name);
      if (payload == payloads.end()) throw InputError("it lacks the tensor '", state.name, "'");
      const Value& value = graph.values[state.value];
      if (value.dtype != payload->second.dtype ||
          !std::ranges::equal(value.shape, payload->second.shape, &Extent::is))
        throw InputError("its tensor '", state.name, "' has another type or shape than its graph expects");
    }
    return graph;
  });
}

Tensor Archive::read_weight(const std::string& name) {
  const Payload& payload = weights_.at(name);
  if (!zip_) return graft::zeros({1}, payload.dtype, graft::Device::cpu)[0].expand(payload.shape);
  Storage& storage = storages_.at(payload.member);
  if (!storage.bytes.defined()) storage.bytes = zip_->read(root_ + weights_folder + payload.member);
  return view_of(--storage.readers == 0 ? std::exchange(storage.bytes, {}) : storage.bytes, payload);
}

Tensor Archive::constant(const std::string& name) const {
  const Payload& payload = constants_.at(name);
  return view_of(member(constants_folder + payload.member), payload);
}

void Archive::close() {
  zip_.reset();
  storages_.clear();
}

void Archive::write(const graft::MapView& weights, const std::vector<Resized>& changes,
                    const graft::Map& members) const {
  const auto add = [&](const std::string& name, const Tensor& bytes) { members.set("model/" + name, bytes); };
  for (const auto& [name, bytes] : members_) add(name, bytes);
  add(example_inputs, to_bytes(""));
  if (!changes.empty()) add(graph_member, to_bytes(with_lengths(text_of(member(graph_member)), changes)));

  Payloads written;
  std::map<std::pair<const void*, Shape>, std::string>
      stored;  // Tied weights are one tensor, and share a member.
  for (const auto& [name, original] : weights_) {
    const Tensor weight = weights[name];
    const Tensor bytes = reinterpret(weight.flatten(), DType::u8);
    const auto [entry, is_new] =
        stored.try_emplace({text_of(bytes).data(), weight.shape()}, str("weight_", stored.size()));
    if (is_new) add(weights_folder + entry->second, bytes);
    written[name] = {
        .member = entry->second, .shape = weight.shape(), .strides = row_major_strides(weight.shape())};
  }
  add(weights_index, to_bytes(with_payloads(text_of(member(weights_index)), written)));
}

}  // namespace exported
