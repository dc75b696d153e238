#include "row_store.h"

#include <array>

namespace tables {

void RowWriter::append(const void* data, size_t bytes) {
  pending_.append(static_cast<const char*>(data), bytes);
  offset_ += bytes;
  if (pending_.size() >= 1 << 20) flush();
}

void RowWriter::flush() {
  out_->write(pending_.data(), std::ssize(pending_));
  pending_.clear();
}

void RowWriter::add(Entry entry, Place place, Cells cells) {
  entry.offset = offset_;
  entries_.push_back(entry);
  append(&place, sizeof place);
  for (const Cell cell : cells) {
    if (!std::in_range<uint32_t>(cell.size())) throw InputError("a cell is past the limit of 4 GiB");
    const auto length = static_cast<uint32_t>(cell.size());
    append(&length, sizeof length);
    append(cell.data(), cell.size());
  }
}

void RowWriter::finish(const nlohmann::json& notes) {
  std::array<uint64_t, 2> offsets{offset_};
  entries_.push_back({.offset = offset_});  // Where the last row ends.
  for (const Entry& entry : entries_) append(&entry, sizeof entry);
  offsets[1] = offset_;
  const std::vector<uint8_t> packed = nlohmann::json::to_cbor(notes);
  append(packed.data(), packed.size());
  append(offsets.data(), sizeof offsets);
  flush();
}

RowStore::RowStore(std::string bytes) : memory_(std::move(bytes)) { read_notes(memory_.size()); }

RowStore::RowStore(graft::OpenFile file) {
  const uint64_t end = file_.emplace(std::move(file)).size();
  read_notes(end);
}

void RowStore::read_notes(uint64_t end) {
  std::array<uint64_t, 2> offsets{};
  end -= sizeof offsets;
  read(end, offsets.data(), sizeof offsets);
  const auto [entries, notes] = offsets;
  if (entries >= notes || notes >= end)
    throw InputError("a table in graft's cache is damaged; delete the folder `sources` there");
  entries_offset_ = entries;
  size_ = static_cast<int64_t>((notes - entries) / sizeof(Entry)) - 1;
  std::vector<uint8_t> packed(end - notes);
  read(notes, packed.data(), packed.size());
  notes_ = nlohmann::json::from_cbor(packed);
}

void RowStore::read(uint64_t offset, void* to, size_t bytes) const {
  if (file_) {
    file_->read(offset, to, bytes);
  } else {
    memory_.copy(static_cast<char*>(to), bytes, offset);
  }
}

StoredRow RowStore::row(int64_t index) const {
  std::array<Entry, 2> bounds{};
  read(entries_offset_ + (static_cast<uint64_t>(index) * sizeof(Entry)), bounds.data(), sizeof bounds);
  StoredRow row{.bytes = std::vector<char>(bounds[1].offset - bounds[0].offset)};
  read(bounds[0].offset, row.bytes.data(), row.bytes.size());
  std::string_view rest(row.bytes.data(), row.bytes.size());
  const auto take = [&](auto& value) {
    rest.copy(reinterpret_cast<char*>(&value), sizeof value);
    rest = rest.substr(sizeof value);
  };
  take(row.place);
  for (uint32_t length = 0; !rest.empty(); rest = rest.substr(length)) {
    take(length);
    row.cells.push_back(rest.substr(0, length));
  }
  return row;
}

void RowStore::for_each_entry(const std::function<void(const Entry&)>& visit) const {
  constexpr int64_t at_once = 1 << 14;
  std::vector<Entry> entries;
  for (int64_t first = 0; first < size_; first += at_once) {
    entries.resize(static_cast<size_t>(std::min(at_once, size_ - first)));
    read(entries_offset_ + (static_cast<uint64_t>(first) * sizeof(Entry)), entries.data(),
         entries.size() * sizeof(Entry));
    std::ranges::for_each(entries, std::cref(visit));
  }
}

}  // namespace tables
