// A source that uses the host's decoders.
#include "audio/audio.h"
#include "image/image.h"
#include "support/process.h"

namespace graft::core {
namespace {

class HostDecoders : public Workspace {
 protected:
  static fs::path input(const std::string& name) { return source_dir() / "tests/inputs" / name; }

  Outcome open(const std::string& picture, const std::string& sound, int64_t rate = 0) const {
    return graft({"inspect", source_dir() / "tests/plugins/classifier.yaml", "data.val=null",
                  "data.train.source=two_files", str("data.train.picture=", input("images/" + picture)),
                  str("data.train.sound=", input("audio/" + sound)), str("data.train.resample=", rate)});
  }
};

TEST_F(HostDecoders, GiveASourceWhatTheHostsOwnSourcesGet) {
  const Image image = decode_image(read_file(input("images/exif_rotated.jpg")), "");
  int64_t red = 0;
  for (int64_t i = 0; i < image.width() * image.height(); ++i) red += image.row(0)[3 * i];
  const Audio audio = decode_audio(read_file(input("audio/stereo.wav")), "");

  const Outcome outcome = open("exif_rotated.jpg", "stereo.wav");
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr(str("pixels [3, ", image.height(), ", ", image.width(),
                                                       "] with red ", red, "; sound [", audio.samples.size(),
                                                       "] at ", audio.rate, " from ", audio.samples[9])));
  const Outcome doubled = open("grey.png", "stereo.wav", 2 * audio.rate);
  EXPECT_THAT(doubled.out + doubled.err,
              AllOf(HasSubstr("pixels [1, "),
                    HasSubstr(str("sound [", 2 * audio.samples.size(), "] at ", 2 * audio.rate))));
}

TEST_F(HostDecoders, NameAFileThatTheyCannotRead) {
  EXPECT_TRUE(fails(open("truncated.jpg", "stereo.wav"), 2, "truncated.jpg"));
  EXPECT_TRUE(fails(open("rgb.png", "zero_bytes.wav"), 2, "zero_bytes.wav"));
  EXPECT_TRUE(fails(open("rgb.png", "stereo.wav", -5), 2, "-5"));
}

}  // namespace
}  // namespace graft::core
