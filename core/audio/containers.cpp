// Where the headers of uncompressed sound formats say how long the samples are.
#include <algorithm>
#include <charconv>
#include <optional>

#include "audio/codecs.h"
#include "base/bytes.h"

namespace graft::core {
namespace {

/// How a format stores a length.
struct LengthFormat {
  size_t width;
  std::endian order;
  uint64_t header = 0;  ///< The bytes before the content that it counts too.
};

struct Extent {
  LengthFormat format;
  size_t length_offset = 0;  ///< Where the length is stored.
  uint64_t length = 0;       ///< As it is stored.
  size_t start = 0;          ///< Of the content.
  size_t preamble = 0;       ///< The bytes of the content that precede the samples.
};

struct ChunkFormat {
  size_t first;
  size_t name_width;
  LengthFormat length;
  size_t alignment;
};

constexpr ChunkFormat riff{12, 4, {4, std::endian::little}, 2};
constexpr ChunkFormat iff{12, 4, {4, std::endian::big}, 2};
constexpr ChunkFormat wave64{40, 16, {8, std::endian::little, 24}, 8};
constexpr ChunkFormat caf{8, 4, {8, std::endian::big}, 1};

uint64_t aligned(uint64_t offset, size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

std::optional<Extent> find_chunk(std::string_view bytes, const ChunkFormat& format, std::string_view name) {
  ByteReader in(bytes, format.length.order);
  for (in.seek(format.first); in.left() >= format.name_width + format.length.width;) {
    const bool found = in.take(format.name_width).starts_with(name);
    const size_t length_offset = in.position();
    const uint64_t length = in.number(format.length.width);
    if (found) return Extent{format.length, length_offset, length, in.position()};
    const uint64_t content = std::min<uint64_t>(length - format.length.header, in.left());
    in.seek(std::min<uint64_t>(aligned(in.position() + content, format.alignment), bytes.size()));
  }
  return std::nullopt;
}

/// A program that writes to a pipe cannot go back to the header, and leaves a length there that is
/// about the largest signed or unsigned number.
bool is_placeholder(const Extent& extent) {
  if (extent.format.width == 8) return extent.length >= uint64_t{1} << 62;
  return (extent.length >= 0x7F000000 && extent.length < 0x81000000) || extent.length >= 0xFF000000;
}

/// Whether the bytes are a chunk, a tag or padding, and so cannot be samples.
bool is_metadata(std::string_view bytes) {
  if (bytes.find_first_not_of('\0') == std::string_view::npos) return true;
  bytes.remove_prefix(std::min<size_t>(bytes.find_first_not_of('\0'), 7));
  if (bytes.starts_with("ID3") || bytes.starts_with("TAG") || bytes.starts_with("APETAGEX")) return true;
  const bool named = bytes.size() >= 8 && std::ranges::all_of(bytes.substr(0, 4), [](char letter) {
                       return letter >= ' ' && letter <= '~';
                     });
  if (!named || bytes.starts_with("RIFF")) return false;
  // W64's names go on for 16 bytes. Any other has its length next, in either byte order.
  return bytes.substr(4).starts_with("\xF3\xAC\xD3\x11") || bytes.substr(4).starts_with("\x2F\x91\xCF\x11") ||
         std::min(ByteReader(bytes).seek(4).u32(), ByteReader(bytes, std::endian::big).seek(4).u32()) <=
             bytes.size();
}

std::string with_length(std::string_view bytes, const Extent& extent, uint64_t length) {
  std::string digits;
  append_number(digits, length, extent.format.width);
  if (extent.format.order == std::endian::big) std::ranges::reverse(digits);
  return std::string(bytes).replace(extent.length_offset, digits.size(), digits);
}

SoundContainer check_samples(std::string_view bytes, const std::optional<Extent>& samples) {
  // Editors leave a few stray bytes at the end of a file.
  constexpr size_t most_stray_bytes = 256;
  if (!samples) return {};
  const Extent& extent = *samples;
  ByteReader in(bytes);
  const uint64_t available = in.seek(extent.start).left();
  const bool empty = extent.length <= extent.format.header + extent.preamble;
  if (is_placeholder(extent) || (empty && !is_metadata(in.seek(extent.start + extent.preamble).rest()))) {
    return {.completed = with_length(bytes, extent, available + extent.format.header)};
  }
  if (empty) return {};
  in.take(extent.length - extent.format.header);
  // Not every program pads an odd length.
  if (in.left() > most_stray_bytes && !is_metadata(in.rest()) &&
      !is_metadata(in.rest().substr(extent.length % 2))) {
    throw InputError("its header leaves out the last ", with_commas(std::ssize(in.rest())),
                     " bytes: it was not closed properly, or is several files joined");
  }
  return {};
}

std::optional<Extent> with_preamble(std::optional<Extent> extent, size_t preamble) {
  if (extent) extent->preamble = preamble;
  return extent;
}

SoundContainer check_wav(std::string_view bytes, const ChunkFormat& format) {
  constexpr uint16_t mpeg_layer_3 = 0x55;
  const std::optional<Extent> samples = find_chunk(bytes, format, "data");
  const std::optional<Extent> description = find_chunk(bytes, format, "fmt ");
  SoundContainer container = check_samples(bytes, samples);
  if (samples && description &&
      ByteReader(bytes, format.length.order).seek(description->start).u16() == mpeg_layer_3) {
    container.mpeg_frames =
        bytes.substr(samples->start, container.completed.empty() ? samples->length : bytes.size());
  }
  return container;
}

/// The length is in the chunk "ds64".
std::optional<Extent> rf64_samples(std::string_view bytes) {
  const std::optional<Extent> samples = find_chunk(bytes, riff, "data");
  const std::optional<Extent> lengths = find_chunk(bytes, riff, "ds64");
  if (!samples || !lengths) return samples;
  const size_t offset = lengths->start + 8;
  return Extent{{8, std::endian::little}, offset, ByteReader(bytes).seek(offset).u64(), samples->start};
}

Extent au_samples(std::string_view bytes, std::endian order) {
  ByteReader in(bytes, order);
  const uint32_t start = in.seek(4).u32();
  return {{4, order}, 8, in.u32(), start};
}

/// Blocks of a type and a length, up to one of type 0. libsndfile takes all from the first block of
/// sound on for samples, even the headers of further blocks.
void check_voc(std::string_view bytes) {
  constexpr uint8_t sound = 1;
  constexpr uint8_t new_sound = 9;
  constexpr size_t uncounted_by_sox = 8;
  ByteReader in(bytes);
  in.seek(in.seek(20).u16());
  for (uint8_t type = 0; type != sound && type != new_sound;) {
    type = in.u8();
    in.take(in.number(3));
  }
  if (in.left() > uncounted_by_sox + 1) {
    throw InputError(
        "it is a VOC file of several blocks, which graft cannot read; convert it to FLAC or WAV");
  }
}

/// The header is text, with a line such as "sample_count -i 16000".
int64_t sphere_frames(std::string_view bytes) {
  constexpr std::string_view key = "\nsample_count -i ";
  const std::string_view header = bytes.substr(0, bytes.find("end_head"));
  int64_t frames = 0;
  if (const size_t found = header.find(key); found != std::string_view::npos) {
    std::from_chars(header.data() + found + key.size(), header.data() + header.size(), frames);
  }
  return frames;
}

}  // namespace

SoundContainer check_container(std::string_view bytes) {
  const std::string_view mark = bytes.substr(0, 4);
  if (mark == "RIFF") return check_wav(bytes, riff);
  if (mark == "RIFX") return check_wav(bytes, iff);
  if (mark == "RF64") return check_samples(bytes, rf64_samples(bytes));
  if (mark == "riff") return check_samples(bytes, find_chunk(bytes, wave64, "data"));
  if (mark == "FORM") return check_samples(bytes, with_preamble(find_chunk(bytes, iff, "SSND"), 8));
  if (mark == "caff") return check_samples(bytes, with_preamble(find_chunk(bytes, caf, "data"), 4));
  if (mark == ".snd") return check_samples(bytes, au_samples(bytes, std::endian::big));
  if (mark == "dns.") return check_samples(bytes, au_samples(bytes, std::endian::little));
  if (bytes.starts_with("NIST_1A")) return {.frames = sphere_frames(bytes)};
  if (bytes.starts_with("Creative Voice File")) check_voc(bytes);
  return {};
}

}  // namespace graft::core
