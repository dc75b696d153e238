// TensorBoard event files. The field numbers are those of TensorBoard's event.proto and summary.proto. The
// messages are encoded here because libprotobuf must match LibTorch's own copy, which differs from build to
// build.
#include <crc32c/crc32c.h>

#include <bit>
#include <cmath>
#include <iomanip>
#include <numeric>

#include "base/system.h"
#include "report/sinks/sinks.h"

namespace graft::core {
namespace {

template <class T>
std::string bytes_of(const T* values, size_t count = 1) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

/// The bytes, followed by their checksum as TFRecord masks it.
std::string checksummed(const std::string& bytes) {
  const uint32_t masked = std::rotr(crc32c::Crc32c(bytes), 15) + 0xa282ead8;
  return bytes + bytes_of(&masked);
}

File new_file(const fs::path& folder) {
  make_folder(folder);
  // TensorBoard reads the files in the order of their names.
  const std::string count = str(std::setfill('0'), std::setw(6), list_folder(folder).size());
  return File::create(
      unused_path(folder / str("events.out.tfevents.", static_cast<int64_t>(wall_time()), '.', count)));
}

/// A protocol buffer.
class Message {
 public:
  Message& integer(int field, int64_t value) { return tag(field, 0).varint(static_cast<uint64_t>(value)); }
  Message& real(int field, double value) { return tag(field, 1).raw(bytes_of(&value)); }
  Message& real32(int field, float value) { return tag(field, 5).raw(bytes_of(&value)); }
  Message& text(int field, const std::string& value) { return tag(field, 2).varint(value.size()).raw(value); }
  Message& reals(int field, const std::vector<double>& values) {
    return text(field, bytes_of(values.data(), values.size()));
  }
  Message& message(int field, const Message& value) { return text(field, value.bytes()); }
  const std::string& bytes() const { return bytes_; }

 private:
  Message& tag(int field, int wire_type) {
    return varint((static_cast<uint64_t>(field) * 8) + static_cast<uint64_t>(wire_type));
  }
  Message& varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }
  Message& raw(const std::string& more) {
    bytes_ += more;
    return *this;
  }

  std::string bytes_;
};

Message image_value(const ArtefactFile& png) {
  return Message().message(/*image*/ 4, Message()
                                            .integer(/*height*/ 1, png.pixels[0])
                                            .integer(/*width*/ 2, png.pixels[1])
                                            .integer(/*colorspace*/ 3, png.pixels[2])
                                            .text(4, png.bytes));
}

Message audio_value(const Artefact& clips, const ArtefactFile& wav) {
  return Message().message(/*audio*/ 6, Message()
                                            .real32(1, static_cast<float>(clips.sample_rate))
                                            .integer(/*channels*/ 2, clips.array.shape()[1])
                                            .integer(/*frames*/ 3, clips.array.shape()[2])
                                            .text(4, wav.bytes)
                                            .text(5, "audio/wav"));
}

Message text_value(const std::string& content) {
  constexpr int64_t string_dtype = 7;
  return Message()
      .message(/*tensor*/ 8, Message().integer(/*dtype*/ 1, string_dtype).text(/*string_val*/ 8, content))
      .message(/*metadata*/ 9,
               Message().message(/*plugin_data*/ 1, Message().text(/*plugin_name*/ 1, "text")));
}

Message histogram_value(const Histogram& histogram) {
  const std::vector<double>& counts = histogram.counts;
  std::vector<double> upper_edges;
  for (size_t bin = 1; bin <= counts.size(); ++bin) {
    upper_edges.push_back(std::lerp(histogram.min, histogram.max,
                                    static_cast<double>(bin) / static_cast<double>(counts.size())));
  }
  return Message().message(/*histo*/ 5,
                           Message()
                               .real(1, histogram.min)
                               .real(2, histogram.max)
                               .real(/*num*/ 3, std::accumulate(counts.begin(), counts.end(), 0.0))
                               .real(4, histogram.sum)
                               .real(5, histogram.sum_of_squares)
                               .reals(/*bucket_limit*/ 6, upper_edges)
                               .reals(/*bucket*/ 7, counts));
}

class TensorBoardSink final : public Sink {
 public:
  TensorBoardSink(const fs::path& folder, int64_t first_step) : file_(new_file(folder)) {
    constexpr int64_t start = 1;
    write_event(0, Message().text(/*file_version*/ 3, "brain.Event:2"));
    write_event(first_step, Message().message(/*session_log*/ 7, Message().integer(/*status*/ 1, start)));
  }

  void metrics(const RunProgress& progress, const Values& values) override {
    write_scalars(progress.step, "", values);
  }
  void epoch_done(int64_t step, int64_t /*epoch*/, const Values& means) override {
    write_scalars(step, "epoch/", means);
  }
  void histogram(int64_t step, const std::string& tag, const Histogram& histogram) override {
    write_value(step, tag, histogram_value(histogram));
  }
  void artefact(int64_t step, const ArtefactReport& report) override {
    const Artefact& artefact = report.artefact;
    const std::string tag = (report.from_validation ? "val/" : "sample/") + artefact.label();
    if (artefact.kind == Artefact::Kind::image) write_value(step, tag, image_value(report.files.front()));
    if (artefact.kind == Artefact::Kind::text) write_value(step, tag, text_value(artefact.text));
    for (size_t i = 0; artefact.kind == Artefact::Kind::audio && i < report.files.size(); ++i)
      write_value(step, str(tag, '/', i), audio_value(artefact, report.files[i]));
  }

 private:
  void write_event(int64_t step, const Message& content) {
    const std::string event =
        Message().real(/*wall_time*/ 1, wall_time()).integer(/*step*/ 2, step).bytes() + content.bytes();
    const uint64_t length = event.size();
    file_.write(checksummed(bytes_of(&length)) + checksummed(event));
  }
  void write_value(int64_t step, const std::string& tag, Message value) {
    write_event(step,
                Message().message(/*summary*/ 5, Message().message(/*value*/ 1, value.text(/*tag*/ 1, tag))));
  }
  void write_scalars(int64_t step, const std::string& prefix, const Values& values) {
    Message summary;
    for (const auto& [name, value] : values) {
      summary.message(
          /*value*/ 1,
          Message().text(/*tag*/ 1, prefix + name).real32(/*simple_value*/ 2, static_cast<float>(value)));
    }
    write_event(step, Message().message(/*summary*/ 5, summary));
  }

  File file_;
};

}  // namespace

std::unique_ptr<Sink> make_tensorboard_sink(const RunFolder& run, int64_t last_step) {
  return std::make_unique<TensorBoardSink>(run.tensorboard(), last_step + 1);
}

}  // namespace graft::core
