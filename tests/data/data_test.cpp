#include <atomic>
#include <numeric>

#include "data_support.h"

namespace graft::core {
namespace {

Image noise_image(Size size, int64_t seed) {
  Random random(Key(0) / seed);
  Image image(size, 3);
  for (uint8_t& level : image.pixels.as<uint8_t>()) level = static_cast<uint8_t>(random.below(256));
  return image;
}

std::string noise_png(int64_t seed) { return encode_png(noise_image({20 + seed, 16}, seed)); }

TEST(Order, EachEpochIsAnotherPermutation) {
  for (const int64_t size : {1, 2, 17, 256, 1000}) {
    const DataOrder order{Key(1), size, 1, true};
    std::array<std::vector<int64_t>, 2> epochs;
    for (int64_t batch = 0; batch < 2 * size; ++batch)
      epochs.at(static_cast<size_t>(batch / size)).push_back(order.index(order.advance({}, batch), 0));
    std::vector<int64_t> all(static_cast<size_t>(size));
    std::iota(all.begin(), all.end(), 0);
    EXPECT_TRUE(std::ranges::is_permutation(epochs[0], all) && std::ranges::is_permutation(epochs[1], all));
    EXPECT_TRUE(size < 3 || (epochs[0] != epochs[1] && epochs[0] != all));
  }
}

TEST(Order, SeeksAtOnceAndSurvivesAnotherBatchSize) {
  const DataOrder order{Key(1), 10, 3, true};
  EXPECT_EQ(order.advance({}, 3), (DataPosition{1, 0}));
  EXPECT_EQ(order.advance({}, 3'000'000'001), (DataPosition{1'000'000'000, 3}));
  EXPECT_EQ(order.advance({0, 4}, 1), (DataPosition{0, 7}));
  EXPECT_EQ(order.advance({0, 8}, 0), (DataPosition{1, 0}));
}

TEST(Random, NormalDrawsHaveTheirMoments) {
  std::vector<float> values(100'001);
  Random(Key(0) / "noise").fill_normal(values);
  EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / 1e5, 0, 0.01);
  EXPECT_NEAR(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / 1e5, 1, 0.02);
}

TEST(Folder, FindsClassesAndPassesOverStrays) {
  const Scratch scratch;
  for (const char* name :
       {"dog/b.PNG", "cat/deep/a.png", "cat-2/c.jpg", "cat/.hidden.png", ".git/d.png", "dog/skip.png"})
    scratch.write(fs::path("all") / name, noise_png(0));
  scratch.write("all/cat/notes.txt", "");
  fs::create_directory_symlink("..", scratch / "all/dog/circle");
  const Opened train(scratch, "{source: image_folder, path: all, exclude: 'skip*'}");
  EXPECT_EQ(train.data.description()["classes"], Json::array({"cat", "cat-2", "dog"}));
  EXPECT_THAT(train.labels(), ElementsAre(0, 1, 2));
  EXPECT_THAT(Opened(scratch, "{source: image_folder, path: all, include: 'dog/*'}", train.data.description())
                  .labels(),
              ElementsAre(2, 2));
  EXPECT_THAT(input_error([&] { Opened(scratch, "{source: audio_folder, path: all}"); }),
              HasSubstr("has no audio files"));
  EXPECT_THAT(input_error([&] { Opened(scratch, "{source: image_folder, path: none}"); }), HasSubstr("none"));
}

TEST(Folder, SplitsWithoutOverlap) {
  const Scratch scratch;
  for (int i = 10; i < 30; ++i) scratch.write(str("all/", i, "/x.png"), noise_png(0));
  std::vector<int64_t> labels =
      Opened(scratch, "{source: image_folder, path: all, split: val, val_share: 0.25}").labels();
  EXPECT_EQ(labels.size(), 5);
  EXPECT_NE(labels,
            Opened(scratch, "{source: image_folder, path: all, split: val, val_share: 0.25, split_seed: 1}")
                .labels());
  std::ranges::copy(
      Opened(scratch, "{source: image_folder, path: all, split: train, val_share: 0.25}").labels(),
      std::back_inserter(labels));
  EXPECT_EQ(labels.size(), 20);
  EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), 20);
}

TEST(Loader, BatchesDependOnNeitherWorkersNorCacheNorContainer) {
  const Scratch scratch;
  std::array<Members, 2> shards;
  for (size_t i = 0; i < 8; ++i) {
    const std::string name = str(i / 4, '/', i);
    const std::string bytes = i == 5 ? "broken" : noise_png(static_cast<int64_t>(i));
    scratch.write("all/" + name + ".png", bytes);
    shards.at(i / 4).insert(shards.at(i / 4).end(), {{name + ".png", bytes}, {name + ".cls", str(i / 4)}});
  }
  write_tar(scratch / "s-00.tar", shards[0]);
  write_tar(scratch / "s-01.tar", shards[1]);

  const auto batches = [&](const std::string& source, int64_t workers) {
    const Opened opened(scratch, "{size: 8, crop: random_resized, flip: true, " + source + "}");
    const DataOrder order{Key(3), 8, 4, true};
    Prefetcher prefetcher(
        [&](int64_t n) { return training_batch(opened.data, order, order.advance({}, n), {0, 4}); }, 6,
        workers, 2 * workers);
    std::vector<std::pair<std::vector<float>, std::vector<int64_t>>> contents;
    size_t bad = 0;
    for (int i = 0; i < 6; ++i) {
      const Batch batch = prefetcher.next();
      contents.emplace_back(values_of(batch.fields.at("image")),
                            values_of<int64_t>(batch.fields.at("label")));
      for (const BadSample& sample : batch.bad) EXPECT_THAT(sample.reason, HasSubstr("1/5.png"));
      bad += batch.bad.size();
    }
    EXPECT_GE(bad, 3);
    return contents;
  };
  const auto expected = batches("source: image_folder, path: all", 0);
  EXPECT_EQ(batches("source: image_folder, path: all", 1), expected);
  EXPECT_EQ(batches("source: image_folder, path: all, cache: true", 4), expected);
  EXPECT_EQ(batches("source: tar, path: 's-{00..01}.tar'", 4), expected);
  EXPECT_EQ(list_folder(scratch / ".cache/graft/tar-index").size(), 2);
  EXPECT_EQ(batches("source: tar, path: .", 1), expected);
}

TEST(Loader, PrefetchIsBounded) {
  std::atomic<int64_t> made = 0;
  Prefetcher prefetcher([&](int64_t /*number*/) { return Batch{.size = ++made}; }, 100, 4, 3);
  prefetcher.next();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_LE(made, 4);
}

TEST(Loader, TrivialBatchesAreMadeByTheirTakerAndOthersByWorkers) {
  const auto taker = std::this_thread::get_id();
  const auto made_by_taker = [&](double trivial_seconds) {
    Prefetcher prefetcher(
        [&](int64_t number) {
          return Batch{.size = std::this_thread::get_id() == taker ? 1 : 0, .first = number};
        },
        50, 3, 3, trivial_seconds);
    int64_t count = 0;
    for (int64_t number = 0; number < 50; ++number) {
      const Batch batch = prefetcher.next();
      EXPECT_EQ(batch.first, number);
      count += batch.size;
    }
    return count;
  };
  EXPECT_EQ(made_by_taker(0), 0);
  EXPECT_GE(made_by_taker(INFINITY), 47);  // Each worker may have begun one before any was timed.
}

TEST(Images, TransformsApplyInTheirOrder) {
  const Scratch scratch;
  const Array levels(DType::u8, {1, 2, 4});
  std::iota(levels.as<uint8_t>().begin(), levels.as<uint8_t>().end(), 1);
  write_safetensors(scratch / "a.safetensors", {{"x", levels}});
  const auto pixels = [&](const std::string& options) {
    const Opened opened(
        scratch,
        "{source: tensors, path: a.safetensors, rename: {x: image}, mean: 0, std: 0.00392156862745098, " +
            options + "}");
    return values_of(opened.all().at("image"));
  };
  EXPECT_THAT(pixels("size: 2"), ElementsAre(2, 3, 6, 7));
  EXPECT_THAT(pixels("box: [1, 2, 1, 2], channels: 3"), ElementsAre(7, 8, 7, 8, 7, 8));
  EXPECT_THAT(pixels("box: [0, 0, 1, 1], pad: 1"), ElementsAre(0, 0, 0, 0, 1, 0, 0, 0, 0));
  EXPECT_THAT(pixels("size: [1, 2], crop: none, filter: box"), ElementsAre(4, 6));
  EXPECT_THAT(input_error([&] { pixels("box: [0, 0, 3, 3]"); }), HasSubstr("too small for box"));
}

TEST(Images, ACropOfAResizeIsComputedDirectly) {
  Config config(parse_yaml("{resize: 20, size: 16, filter: bicubic}", "test", "/"));
  const ImagePipeline pipeline(config.root());
  const Image image = noise_image({120, 80}, 1);
  const Image direct = pipeline.apply(image, pipeline.plan(image.size(), Key(0)), 3);
  const Image whole = resize(image, {0, 0, 120, 80}, {30, 20}, Filter::bicubic);
  for (int64_t y = 0; y < 16; ++y)
    EXPECT_TRUE(std::equal(direct.row(y), direct.row(y) + 48, whole.row(y + 2) + 21)) << y;
  EXPECT_EQ(pipeline.plan({1200, 800}, Key(0)).decode_scale, 0.125);
  EXPECT_EQ(pipeline.plan({60, 40}, Key(0)).decode_scale, 1);
}

TEST(Images, UnequalSizesAskForSize) {
  const Scratch scratch;
  scratch.write("a.png", noise_png(0));
  scratch.write("b.png", noise_png(1));
  EXPECT_THAT(input_error([&] { Opened(scratch, "{source: image_folder, path: .}").all(); }),
              AllOf(HasSubstr("b.png"), HasSubstr("Set size")));
}

TEST(Clips, AreResampledPaddedAndPairedWithMels) {
  const Scratch scratch;
  scratch.write("a.wav", encode_wav(std::vector<float>(400, 0.5), 1, 8000));
  scratch.write("b.wav", encode_wav(std::vector<float>(3200, 0.5), 2, 16000));
  const Arrays whole = Opened(scratch, "{source: audio_folder, path: .}").all();
  EXPECT_THAT(values_of<int64_t>(whole.at("audio_length")), ElementsAre(400, 800));
  EXPECT_EQ(whole.at("audio").as<float>()[400], 0);
  const Arrays fixed =
      Opened(
          scratch,
          "{source: audio_folder, path: ., length: 512, crop: random, mel: {fft: 128, hop: 64, bands: 10}}")
          .all();
  EXPECT_EQ(fixed.at("audio").shape(), (Shape{2, 1, 512}));
  EXPECT_EQ(fixed.at("mel").shape(), (Shape{2, 10, 9}));
}

TEST(Sources, AnAbsentPathIsReportedByItsKey) {
  const Scratch scratch;
  for (const char* source : {"audio_folder", "cifar10", "idx", "image_folder", "tensors"}) {
    EXPECT_THAT(
        input_error([&] { const Opened opened(scratch, str("{source: ", source, ", path: absent}")); }),
        HasSubstr(str("path is ", scratch / "absent", ", which does not exist. Name the data with path=")))
        << source;
  }
}

TEST(Sources, ReadIdxAndCifarRecords) {
  using namespace std::string_literals;
  const Scratch scratch;
  scratch.write("t10k-images-idx3-ubyte", "\0\0\x08\x03\0\0\0\x02\0\0\0\x01\0\0\0\x01\0\xff"s);
  scratch.write("t10k-labels-idx1-ubyte", "\0\0\x08\x01\0\0\0\x02\x04\x01"s);
  const Opened idx(scratch, "{source: idx, path: ., split: test}");
  EXPECT_THAT(values_of(idx.all().at("image")), ElementsAre(-1, 1));
  EXPECT_THAT(idx.labels(), ElementsAre(4, 1));

  const std::string record = "\x07" + std::string(1024, '\xff') + std::string(2048, '\0');
  scratch.write("data_batch_1.bin", record);
  const Opened cifar(scratch, "{source: cifar10, path: .}");
  EXPECT_THAT(cifar.labels(), ElementsAre(7));
  EXPECT_THAT(values_of(cifar.all().at("image")[0][0]), ::testing::Each(1));
  EXPECT_THAT(values_of(cifar.all().at("image")[0][1]), ::testing::Each(-1));
  scratch.write("data_batch_2.bin", record.substr(1));
  EXPECT_THAT(input_error([&] { Opened(scratch, "{source: cifar10, path: .}"); }),
              HasSubstr("data_batch_2.bin is truncated"));
}

}  // namespace
}  // namespace graft::core
