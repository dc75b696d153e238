#include "weights/safetensors.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <bit>

#include "base/bounds.h"
#include "base/error.h"
#include "base/hash.h"
#include "weights/foreign_types.h"

namespace graft::core {
namespace {

static_assert(std::endian::native == std::endian::little);

/// In the order of DType. The format has no name for complex128.
constexpr std::array<std::string_view, 11> dtype_codes{"BOOL", "U8",   "I8",  "I16", "I32", "I64",
                                                       "F16",  "BF16", "F32", "F64", "C64"};

int64_t count_in(const nlohmann::json& value) {
  if (!value.is_number_unsigned() || value.get<int64_t>() < 0) {
    throw InputError("it has a size that is no count");
  }
  return value;
}

StoredArray parse_type(const std::string& code) {
  if (const ForeignType* foreign = find_foreign_type(&ForeignType::safetensors_name, code)) {
    return {foreign->wide, {}, {.foreign = foreign}};
  }
  const auto* found = std::ranges::find(dtype_codes, code);
  if (found == dtype_codes.end()) throw InputError("its type ", code, " is not supported");
  return {static_cast<DType>(found - dtype_codes.begin() + 1), {}, {}};
}

StoredArray parse_entry(const nlohmann::json& entry, uint64_t data_start, uint64_t data_size) {
  StoredArray stored = parse_type(entry.at("dtype"));
  const nlohmann::json& shape = entry.at("shape");
  if (!shape.is_array() || shape.size() > bounds::rank) {
    throw InputError("its shape is no list of at most ", bounds::rank, " sizes");
  }
  for (const nlohmann::json& length : shape) stored.shape.push_back(count_in(length));

  const auto begin = static_cast<uint64_t>(count_in(entry.at("data_offsets").at(0)));
  const auto end = static_cast<uint64_t>(count_in(entry.at("data_offsets").at(1)));
  if (begin > end || end - begin != stored.bytes_in_file()) {
    throw InputError("its offsets do not fit its shape");
  }
  if (end > data_size) throw InputError("it ends after the file does, so the file is truncated");
  stored.layout.offset = data_start + begin;
  return stored;
}

}  // namespace

SafetensorsReader::SafetensorsReader(File file) : file_(std::move(file)) {
  uint64_t length = 0;
  file_.read_at(0, &length, sizeof length);
  if (length < 2 || length > bounds::safetensors_header) {
    throw InputError(file_.path(), " is not a safetensors file, or its header is past the limit of ",
                     bounds::safetensors_header >> 20, " MiB");
  }
  // Not Json, whose ordered objects take quadratic time to fill. Nothing here recurses into it.
  const auto header = nlohmann::json::parse(file_.read_at(sizeof length, length), nullptr, false);
  if (!header.is_object()) {
    throw InputError(file_.path(), " is not a safetensors file: its header is no JSON object");
  }

  const uint64_t data_start = sizeof length + length;
  const uint64_t data_size = file_.size() - data_start;
  uint64_t claimed = 0;
  for (const auto& [name, entry] : header.items()) {
    try {
      if (name == "__metadata__") {
        if (!entry.is_null()) entry.get_to(metadata_);
        continue;
      }
      const StoredArray& stored =
          entries_.emplace(name, parse_entry(entry, data_start, data_size)).first->second;
      claimed += stored.bytes_in_file();
      if (claimed > data_size) throw InputError("it overlaps another");
    } catch (const InputError& error) {
      throw InputError(file_.path(), ": cannot read the tensor '", name, "': ", error.what());
    } catch (const nlohmann::json::exception&) {
      throw InputError(file_.path(), ": the header's entry '", name, "' is malformed");
    }
  }
}

Array SafetensorsReader::read(const std::string& name) const { return read_array(file_, entries_.at(name)); }

Arrays SafetensorsReader::read_all() const {
  Arrays arrays;
  for (const auto& [name, stored] : entries_) arrays.emplace(name, read(name));
  return arrays;
}

Arrays read_safetensors(const fs::path& path) { return SafetensorsReader(File::read(path)).read_all(); }

std::string write_safetensors(File& file, const Arrays& arrays,
                              const std::map<std::string, std::string>& metadata) {
  // The widest types come first, which aligns every tensor without gaps.
  std::vector<const Arrays::value_type*> order;
  for (const auto& entry : arrays) order.push_back(&entry);
  std::ranges::stable_sort(order, std::greater{},
                           [](const auto* entry) { return element_size(entry->second.dtype()); });

  nlohmann::json header = nlohmann::json::object();
  if (!metadata.empty()) header["__metadata__"] = metadata;
  size_t offset = 0;
  for (const auto* entry : order) {
    const auto& [name, array] = *entry;
    if (array.dtype() == DType::c128) {
      throw Error("cannot save '", name, "': safetensors has no complex128; store it with view_as_real");
    }
    header[name] = {{"dtype", dtype_codes.at(static_cast<size_t>(array.dtype()) - 1)},
                    {"shape", array.shape()},
                    {"data_offsets", {offset, offset + array.bytes()}}};
    offset += array.bytes();
  }
  std::string text = header.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  text.resize((text.size() + 7) / 8 * 8, ' ');

  Hasher hasher;
  const auto put = [&](const void* data, size_t count) {
    hasher.add(data, count);
    file.write(data, count);
  };
  const uint64_t length = text.size();
  put(&length, sizeof length);
  put(text.data(), text.size());
  for (const auto* entry : order) put(entry->second.data(), entry->second.bytes());
  return hasher.digest();
}

void write_safetensors(const fs::path& path, const Arrays& arrays,
                       const std::map<std::string, std::string>& metadata) {
  make_folder(path.parent_path());
  AtomicFile out(path);
  write_safetensors(out.file(), arrays, metadata);
  out.commit();
}

}  // namespace graft::core
