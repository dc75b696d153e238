#include "weights/safetensors.h"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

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

struct HeaderEntry {
  std::string name;
  DType dtype;
  Shape shape;
};

/// All that comes before the tensors' bytes. It sorts `entries` into the order in which those must follow.
std::string make_header(std::vector<HeaderEntry>& entries,
                        const std::map<std::string, std::string>& metadata) {
  // The widest types come first, which aligns every tensor without gaps.
  std::ranges::stable_sort(entries, std::greater{},
                           [](const HeaderEntry& entry) { return element_size(entry.dtype); });

  nlohmann::json header = nlohmann::json::object();
  if (!metadata.empty()) header["__metadata__"] = metadata;
  size_t offset = 0;
  for (const auto& [name, dtype, shape] : entries) {
    if (dtype == DType::c128) {
      throw Error("cannot save '", name, "': safetensors has no complex128; store it with view_as_real");
    }
    const size_t bytes = byte_count(dtype, shape);
    header[name] = {{"dtype", dtype_codes.at(static_cast<size_t>(dtype) - 1)},
                    {"shape", shape},
                    {"data_offsets", {offset, offset + bytes}}};
    offset += bytes;
  }
  std::string text = header.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const auto length = std::bit_cast<std::array<char, 8>>(uint64_t{text.size()});
  return text.insert(0, length.data(), length.size());
}

/// The system's temporary folder may be small, or in memory.
File nameless_file_beside(const fs::path& path) {
  make_folder(path.parent_path());
  std::string name = path.parent_path() / ".graft-rows-XXXXXX";
  File file(mkstemp(name.data()), path);
  if (file.descriptor() < 0) throw Error("cannot write ", path, ": ", system_reason(errno));
  unlink(name.c_str());
  return file;
}

/// Copies the blocks of a SafetensorsRowWriter, each padded to the last length of `whole`.
void copy_row_blocks(const File& blocks, const HeaderEntry& whole, File& out) {
  Shape shape = whole.shape;
  const size_t shape_bytes = shape.size() * sizeof(int64_t);
  for (uint64_t offset = 0, end = blocks.size(); offset < end;) {
    blocks.read_at(offset, shape.data(), shape_bytes);
    const std::string bytes = blocks.read_at(offset + shape_bytes, byte_count(whole.dtype, shape));
    offset += shape_bytes + bytes.size();
    if (shape.size() == 1 || shape.back() == whole.shape.back()) {
      out.write(bytes);
      continue;
    }
    const size_t short_row = byte_count(whole.dtype, {shape.back()});
    const size_t long_row = byte_count(whole.dtype, {whole.shape.back()});
    shape.back() = whole.shape.back();
    std::string padded(byte_count(whole.dtype, shape), '\0');
    for (size_t row = 0; row * short_row < bytes.size(); ++row)
      bytes.copy(&padded[row * long_row], short_row, row * short_row);
    out.write(padded);
  }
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
  std::vector<HeaderEntry> entries;
  for (const auto& [name, array] : arrays) entries.push_back({name, array.dtype(), array.shape()});
  const std::string header = make_header(entries, metadata);

  Hasher hasher;
  const auto put = [&](const void* data, size_t count) {
    hasher.add(data, count);
    file.write(data, count);
  };
  put(header.data(), header.size());
  for (const HeaderEntry& entry : entries) put(arrays.at(entry.name).data(), arrays.at(entry.name).bytes());
  return hasher.digest();
}

void write_safetensors(const fs::path& path, const Arrays& arrays,
                       const std::map<std::string, std::string>& metadata) {
  make_folder(path.parent_path());
  AtomicFile out(path);
  write_safetensors(out.file(), arrays, metadata);
  out.commit();
}

void SafetensorsRowWriter::append(const std::string& name, const Array& rows) {
  auto found = tensors_.find(name);
  if (found == tensors_.end()) {
    found = tensors_.emplace(name, Waiting{rows.dtype(), rows.shape(), nameless_file_beside(path_)}).first;
    found->second.shape.front() = 0;
  }
  Waiting& tensor = found->second;
  const Shape& shape = rows.shape();
  if (rows.dtype() != tensor.dtype || shape.size() != tensor.shape.size() ||
      (shape.size() > 2 && !std::equal(shape.begin() + 1, shape.end() - 1, tensor.shape.begin() + 1))) {
    throw InputError("cannot write ", path_, ": '", name, "' is ", dtype_name(tensor.dtype),
                     shape_text(tensor.shape), " so far, but the next rows are ", dtype_name(rows.dtype()),
                     shape_text(shape));
  }
  tensor.shape.front() += shape.front();
  if (shape.size() > 1) tensor.shape.back() = std::max(tensor.shape.back(), shape.back());
  tensor.blocks.write(shape.data(), shape.size() * sizeof(int64_t));
  tensor.blocks.write(rows.data(), rows.bytes());
}

void SafetensorsRowWriter::commit(const std::map<std::string, std::string>& metadata) {
  std::vector<HeaderEntry> entries;
  entries.reserve(tensors_.size());
  for (const auto& [name, tensor] : tensors_) entries.push_back({name, tensor.dtype, tensor.shape});
  AtomicFile out(path_);
  out.file().write(make_header(entries, metadata));
  for (const HeaderEntry& entry : entries) {
    copy_row_blocks(tensors_.at(entry.name).blocks, entry, out.file());
    tensors_.erase(entry.name);
  }
  out.commit();
}

}  // namespace graft::core
