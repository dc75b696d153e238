// The pages of an Ogg file. libsndfile says nothing of missing ones, and stops after the first stream.
#include <map>
#include <numeric>

#include "audio/codecs.h"
#include "base/bytes.h"

namespace graft::core {

std::vector<std::string_view> ogg_links(std::string_view bytes) {
  constexpr uint8_t last_page = 4;
  std::vector<std::string_view> links;
  // Tags may lie between the links, and after them.
  for (size_t start = 0; start != std::string_view::npos;) {
    ByteReader in(bytes.substr(start));
    std::map<uint32_t, uint32_t> next_pages;  // By the serial numbers of the streams that have not ended.
    do {
      if (in.take(4) != "OggS") throw InputError("it is damaged: an Ogg page is broken");
      in.take(1);
      const uint8_t flags = in.u8();
      in.take(8);
      const uint32_t serial = in.u32();
      const uint32_t number = in.u32();
      in.take(4);
      const std::string_view lengths = in.take(in.u8());
      in.take(std::accumulate(unsigned_data(lengths), unsigned_data(lengths) + lengths.size(), size_t{0}));

      uint32_t& expected = next_pages.try_emplace(serial, number).first->second;
      if (number != expected++) throw InputError("it is damaged: an Ogg page is missing");
      if ((flags & last_page) != 0) next_pages.erase(serial);
    } while (!next_pages.empty());
    links.push_back(bytes.substr(start, in.position()));
    start = bytes.find("OggS", start + in.position());
  }
  return links;
}

}  // namespace graft::core
