// A classifier that learns three colours within a second, for tests that need a model which is right.
#pragma once

#include "image/image.h"
#include "support/process.h"

namespace graft::core {

class Colours : public Workspace {
 protected:
  /// c.yaml trains on train/ and validates on val/, which have the classes blue, green and red.
  void SetUp() override {
    for (const char* side : {"train", "val"}) paint(side, {"blue", "green", "red"});
    write_config("c.yaml", "{source: image_folder, path: train, size: 8}",
                 "{source: image_folder, path: val}");
    here.write("bare.yaml", "model: {plugin: averaging}\ndata: {val: {source: image_folder, path: val}}\n");
  }

  void write_config(const std::string& name, const std::string& train, const std::string& val) const {
    here.write(name, str("model: {plugin: averaging, patch_size: 4, width: 16, depth: 2, heads: 2}\n",
                         "data: {train: ", train, ", val: ", val, "}\noptim: {model: {lr: 5e-3}}\n",
                         "train: {steps: 50, batch_size: 8, threads: 1}\nsample: {every: 0}\n"));
  }

  /// A picture that is mostly blue (0), green (1) or red (2), with a bright left edge.
  static std::string picture(size_t colour, int number) {
    const Image image({12, 8}, 3);
    for (size_t i = 0; uint8_t& level : image.pixels.as<uint8_t>()) {
      level = static_cast<uint8_t>((i % 3 == 2 - colour || i % 36 < 6 ? 200 : 20) + (number % 50));
      ++i;
    }
    return encode_png(image);
  }

  /// The folders of `root` for blue, green and red; "" leaves one out.
  void paint(const std::string& root, const Words& names, int count = 8, int first = 0) const {
    for (size_t colour = 0; colour < names.size(); ++colour) {
      for (int i = first; i < first + count && !names[colour].empty(); ++i)
        here.write(str(root, '/', names[colour], '/', i, ".png"), picture(colour, i));
    }
  }

  Outcome learn(const std::string& name, const Words& more = {}) const {
    return train(here / "c.yaml", name, more);
  }

  /// What `graft eval` prints; empty if it fails.
  Json scores(const Words& arguments) const {
    const Outcome outcome = graft(Words{"eval"} + arguments + Words{"--json"});
    EXPECT_TRUE(succeeds(outcome));
    return outcome.status == 0 ? Json::parse(outcome.out) : Json::object();
  }
  double loss(const Words& arguments) const { return scores(arguments).value("val/loss", double{NAN}); }
  double top1(const Words& arguments) const { return scores(arguments).value("val/top1", double{NAN}); }

  Json inspect(const Words& arguments) const {
    const Outcome outcome = graft(Words{"inspect"} + arguments + Words{"--json"});
    EXPECT_TRUE(succeeds(outcome));
    return outcome.status == 0 ? Json::parse(outcome.out) : Json::object();
  }
};

}  // namespace graft::core
