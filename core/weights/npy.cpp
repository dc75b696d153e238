// NumPy's .npy format.
#include <algorithm>
#include <array>
#include <charconv>

#include "base/bounds.h"
#include "base/bytes.h"
#include "weights/foreign_types.h"
#include "weights/stored_array.h"

namespace graft::core {
namespace {

/// In the order of DType. NumPy has no bfloat16.
constexpr std::array<std::string_view, 12> npy_type_codes{"b1", "u1", "i1", "i2", "i4", "i8",
                                                          "f2", "",   "f4", "f8", "c8", "c16"};

[[noreturn]] void malformed_header() { throw InputError("its header is malformed"); }

std::string_view without_leading(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

/// The header is a Python dict. This is the text from a key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  for (const char quote : {'\'', '"'}) {
    const size_t found = header.find(str(quote, key, quote));
    if (found != std::string_view::npos) return without_leading(header.substr(found + key.size() + 2), ": ");
  }
  malformed_header();
}

StoredArray parse_type(std::string_view text) {
  if (text.starts_with('[')) throw InputError("it holds records; save each field as an array of its own");
  if (text.size() < 4) malformed_header();
  const size_t end = text.find(text[0], 3);
  if (end > 32) malformed_header();
  const std::string_view code = text.substr(2, end - 2);
  if (code.starts_with('O')) {
    throw InputError("it holds Python objects; save an array of numbers, such as numpy.stack(items)");
  }
  const bool big_endian = text[1] == '>';
  if (const ForeignType* foreign = find_foreign_type(&ForeignType::npy_name, code)) {
    return {foreign->wide, {}, {.foreign = foreign, .big_endian = big_endian}};
  }
  const auto* found = std::ranges::find(npy_type_codes, code);
  if (found == npy_type_codes.end()) {
    throw InputError("its type ", code,
                     " is not supported; save array.astype('float32') or array.astype('int64')");
  }
  return {static_cast<DType>(found - npy_type_codes.begin() + 1), {}, {.big_endian = big_endian}};
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(')) malformed_header();
  Shape shape;
  text = without_leading(text.substr(1), " ");
  while (!text.starts_with(')')) {
    if (shape.size() == bounds::rank) throw InputError("its axes are past the limit of ", bounds::rank);
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (failure != std::errc()) malformed_header();
    text = without_leading(text.substr(end - text.data()), "L, ");  // Python 2 wrote 3L.
  }
  return shape;
}

StoredArray parse(const File& file) {
  const std::string start = read_start(file, 12);
  if (!start.starts_with("\x93NUMPY")) throw InputError("it is not a .npy file");
  ByteReader in(start);
  const int version = in.seek(6).u8();
  if (version < 1 || version > 3) {
    throw InputError("version ", version, " of the .npy format is not supported");
  }
  const uint64_t length = in.seek(8).number(version == 1 ? 2 : 4);
  if (length > bounds::npy_header) {
    throw InputError("its header is past the limit of ", bounds::npy_header >> 20, " MiB");
  }
  const std::string header = read_range(file, in.position(), length);

  StoredArray stored = parse_type(value_of(header, "descr"));
  stored.shape = parse_shape(value_of(header, "shape"));
  stored.layout.offset = in.position() + length;
  stored.layout.fortran_order =
      value_of(header, "fortran_order").starts_with("True") && stored.shape.size() > 1;
  require_range(file, stored.layout.offset, stored.bytes_in_file());
  return stored;
}

}  // namespace

StoredArray read_npy_header(const File& file) {
  return naming(file.path(), [&] { return parse(file); });
}

}  // namespace graft::core
