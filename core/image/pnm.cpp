// PPM and PGM, by TurboJPEG's image loader.
#include <sys/mman.h>
#include <turbojpeg.h>

#include "base/bounds.h"
#include "base/bytes.h"
#include "image/codecs.h"

namespace graft::core {

StoredImage decode_pnm(std::string_view bytes) {
  // The loader takes nothing but a path.
  File copy(memfd_create("picture", MFD_CLOEXEC), "a picture's copy in memory");
  if (copy.descriptor() < 0) throw Error("cannot create ", copy.path(), ": ", system_reason(errno));
  copy.write(bytes);

  const std::unique_ptr<void, decltype(&tj3Destroy)> loader(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  if (!loader) throw std::bad_alloc();
  tj3Set(loader.get(), TJPARAM_MAXPIXELS, bounds::pixels);
  int width = 0;
  int height = 0;
  int format = TJPF_UNKNOWN;
  const std::string path = str("/proc/self/fd/", copy.descriptor());
  const std::shared_ptr<void> pixels(tj3LoadImage8(loader.get(), path.c_str(), &width, 1, &height, &format),
                                     tj3Free);
  // It keeps no reason for a failure, but sets the size once it has accepted the header.
  if (!pixels && width > 0) throw InputError("it is truncated, or has a sample that is out of range");
  if (!pixels) {
    throw InputError("its header is malformed, or its size is past the limit of ",
                     with_commas(bounds::pixels), " pixels or 65,535 on a side");
  }
  return {Image(Array(DType::u8, {height, width, tjPixelSize[format]}, pixels)), {}};
}

}  // namespace graft::core
