// The two containers of torch.save: a zip archive, and the legacy run of pickles and raw storages.
// Errors do not name the file.
#include <algorithm>
#include <functional>

#include "archive/zip.h"
#include "base/bounds.h"
#include "base/bytes.h"
#include "weights/strides.h"
#include "weights/torch_tensors.h"

namespace graft::core {
namespace {

/// A storage in the file: its bytes, and how to read them.
struct Source {
  uint64_t size = 0;
  std::function<void(void*)> read;
};
using Sources = std::map<std::string, Source>;

/// Counts down what a file may expand to.
class Budget {
 public:
  explicit Budget(const File& file) : limit_(bounds::expansion(file.size())), left_(limit_) {}

  void spend(uint64_t bytes) {
    if (bytes > left_) {
      throw InputError("it would expand past the limit of ", limit_ >> 20, " MiB for a file of its size");
    }
    left_ -= bytes;
  }

 private:
  uint64_t limit_;
  uint64_t left_;
};

bool fits(const TorchTensor& tensor, uint64_t storage_size) {
  if (std::ranges::count(tensor.shape, 0) > 0) return true;
  int64_t last = tensor.offset;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(tensor.shape[axis] - 1, tensor.strides[axis], &reach) ||
        __builtin_add_overflow(last, reach, &last))
      return false;
  }
  return static_cast<uint64_t>(last) < storage_size / element_size(tensor.dtype);
}

void apply_pending_operations(const TorchTensor& tensor, const Array& array) {
  const bool complex = tensor.dtype == DType::c64 || tensor.dtype == DType::c128;
  if (tensor.dtype < DType::f16) throw InputError("a tensor of integers is marked as negated or conjugated");
  const size_t width = element_size(tensor.dtype) / (complex ? 2 : 1);
  const std::span bytes = array.as<uint8_t>();
  for (size_t i = 0; i < bytes.size() / width; ++i) {
    const bool imaginary = complex && i % 2 == 1;
    if (tensor.negated != (imaginary && tensor.conjugated)) {
      bytes[((i + 1) * width) - 1] ^= 0x80;  // The sign bit.
    }
  }
}

/// A view of the storage where that is possible, else a copy.
Array row_major(const TorchTensor& tensor, const Array& storage) {
  const size_t bytes = byte_count(tensor.dtype, tensor.shape);
  if (bytes == 0) return {tensor.dtype, tensor.shape};
  const auto width = static_cast<int64_t>(element_size(tensor.dtype));
  std::vector<StridedAxis> axes;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > 1) axes.push_back({tensor.shape[axis], tensor.strides[axis] * width});
  }
  int64_t run = width;
  for (; !axes.empty() && axes.back().stride == run; axes.pop_back()) run *= axes.back().length;

  std::byte* first = storage.as<std::byte>().data() + (tensor.offset * width);
  const bool pending = tensor.conjugated || tensor.negated;
  if (axes.empty() && !pending) {
    return {tensor.dtype, tensor.shape, std::shared_ptr<void>(std::make_shared<Array>(storage), first)};
  }
  Array copy(tensor.dtype, tensor.shape);
  gather(first, axes, run, copy.as<std::byte>().data());
  if (pending) apply_pending_operations(tensor, copy);
  return copy;
}

/// Checks everything first. Then it takes one storage at a time, so that one whose tensors were all
/// copied is freed before the next is read.
TorchContent load(std::vector<TorchTensor> tensors, const Sources& sources, const File& file) {
  Budget tensor_budget(file);
  Budget storage_budget(file);
  std::map<std::string, std::vector<size_t>> users;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const TorchTensor& tensor = tensors[i];
    if (!tensor.obstacle.empty()) continue;
    const auto source = sources.find(tensor.storage_key);
    if (source == sources.end()) {
      throw InputError("the values of its tensor '", join(tensor.path, "."), "' are missing");
    }
    if (!fits(tensor, source->second.size)) {
      throw InputError("its tensor '", join(tensor.path, "."), "' reaches past its storage");
    }
    tensor_budget.spend(
        byte_count(tensor.foreign == nullptr ? tensor.dtype : tensor.foreign->wide, tensor.shape));
    if (!users.contains(tensor.storage_key)) storage_budget.spend(source->second.size);
    users[tensor.storage_key].push_back(i);
  }
  std::vector<Array> arrays(tensors.size());
  for (const auto& [key, indices] : users) {
    const Source& source = sources.at(key);
    const Array storage(DType::u8, {static_cast<int64_t>(source.size)});
    source.read(storage.data());
    for (const size_t i : indices) {
      arrays[i] = row_major(tensors[i], storage);
      if (tensors[i].foreign != nullptr) arrays[i] = tensors[i].foreign->widen(arrays[i]);
    }
  }
  return {std::move(tensors), std::move(arrays)};
}

[[noreturn]] void refuse_pickle_size() {
  throw InputError("its pickle is past the limit of ", bounds::pickle_bytes >> 20, " MiB");
}

[[noreturn]] void refuse_big_endian() {
  throw InputError("it was saved on a big-endian machine; save it as safetensors instead");
}

std::string read_record(const File& file, const zip::Member& member) {
  if (member.size > bounds::pickle_bytes) refuse_pickle_size();
  Budget(file).spend(member.size);
  std::string bytes(member.size, '\0');
  zip::read_member(file, member, bytes.data());
  return bytes;
}

/// The archive's one folder, with its slash. It is named after the file as it was first saved.
std::string folder_of(const std::map<std::string, zip::Member>& members) {
  for (const auto& [name, member] : members) {
    const size_t slash = name.find('/');
    if (slash != std::string::npos && name.substr(slash) == "/data.pkl") return name.substr(0, slash + 1);
  }
  throw InputError(
      "it is a zip archive, but not one from torch.save; if it is an .npz file, save its arrays as "
      "safetensors");
}

/// What the five pickles of a legacy file say.
struct LegacyHead {
  std::vector<TorchTensor> tensors;
  std::vector<TorchStorage> storages;  ///< In the order in which they follow.
  uint64_t size = 0;
};

LegacyHead parse_legacy_head(std::string_view bytes) {
  LegacyHead head;
  const auto next = [&] {
    pickle::Document document = pickle::parse(bytes.substr(head.size));
    head.size += document.bytes.size();
    return document;
  };
  next();  // The magic number
  next();  // The version of the format
  {
    const pickle::Document machine = next();
    for (const auto& [key, value] : machine.object(machine.root).entries) {
      if (machine.text(key) == "little_endian" && value.number == 0) refuse_big_endian();
    }
  }
  const pickle::Document content = next();
  const pickle::Document keys = next();

  std::map<std::string, TorchStorage, std::less<>> unplaced;
  for (const TorchStorage& storage : find_storages(content)) unplaced.emplace(storage.key, storage);
  for (const pickle::Value key : keys.items(keys.root)) {
    const auto found = unplaced.find(keys.text(key));
    if (found == unplaced.end()) throw InputError("its list of storages does not match its tensors");
    head.storages.push_back(found->second);
    unplaced.erase(found);
  }
  head.tensors = find_tensors(content);
  return head;
}

/// Nothing says where the pickles end, so this tries ever longer beginnings of the file.
LegacyHead read_legacy_head(const File& file) {
  for (uint64_t length = 1 << 20;; length = std::min(8 * length, bounds::pickle_bytes)) {
    try {
      return parse_legacy_head(read_start(file, length));
    } catch (const Truncated&) {
      if (length >= file.size()) throw;
      if (length == bounds::pickle_bytes) refuse_pickle_size();
    }
  }
}

}  // namespace

bool is_legacy_torch(std::string_view first_bytes) {
  constexpr std::string_view magic = "\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19";
  // From protocol 4 on, a frame's length comes before it.
  return first_bytes.starts_with('\x80') && first_bytes.substr(0, 32).find(magic) != std::string_view::npos;
}

TorchContent read_torch_zip(const File& file) {
  const std::map<std::string, zip::Member> members = zip::read_directory(file);
  const std::string folder = folder_of(members);
  if (members.contains(folder + "constants.pkl")) {
    throw InputError(
        "it is a TorchScript archive; save its weights with torch.save(torch.jit.load(path).state_dict(), "
        "new_path)");
  }
  const auto byte_order = members.find(folder + "byteorder");
  if (byte_order != members.end() && read_record(file, byte_order->second) == "big") refuse_big_endian();

  const std::string data = folder + "data/";
  Sources sources;
  for (const auto& [name, member] : members) {
    if (!name.starts_with(data)) continue;
    sources[name.substr(data.size())] = {
        member.size, [&file, stored = member](void* out) { zip::read_member(file, stored, out); }};
  }
  std::vector<TorchTensor> tensors =
      find_tensors(pickle::parse(read_record(file, members.at(folder + "data.pkl"))));
  return load(std::move(tensors), sources, file);
}

TorchContent read_legacy_torch(const File& file) {
  LegacyHead head = read_legacy_head(file);
  Sources sources;
  uint64_t offset = head.size;
  for (const TorchStorage& storage : head.storages) {
    uint64_t size = 0;
    if (__builtin_mul_overflow(ByteReader(read_range(file, offset, 8)).u64(), storage.element_size, &size)) {
      throw Truncated();
    }
    offset += 8;
    require_range(file, offset, size);
    sources[storage.key] = {size, [&file, offset, size](void* out) { file.read_at(offset, out, size); }};
    offset += size;
  }
  return load(std::move(head.tensors), sources, file);
}

}  // namespace graft::core
