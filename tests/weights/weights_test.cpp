// The files in inputs/torch are PyTorch's own, from `tests/crosscheck/formats.py torch --keep`.
#include "weights/weights.h"

#include <cmath>

#include "archive/zip.h"
#include "base/bounds.h"
#include "support/inputs.h"
#include "weights/safetensors.h"

namespace graft::core {
namespace {

using namespace std::string_literals;

double element(const Array& array, size_t index) {
  if (array.dtype() == DType::f32) return array.as<float>()[index];
  if (array.dtype() == DType::i64) return static_cast<double>(array.as<int64_t>()[index]);
  const uint32_t bits = array.as<uint16_t>()[index];
  if (array.dtype() == DType::bf16) return std::bit_cast<float>(bits << 16);
  // A float16's fields, moved to the places of a float32's, lack only the difference of the biases.
  return std::ldexp(
      static_cast<double>(std::bit_cast<float>(((bits & 0x8000) << 16) | ((bits & 0x7FFF) << 13))), 112);
}

void expect_tensor(const Array& array, const nlohmann::json& expected) {
  ASSERT_EQ(dtype_name(array.dtype()), expected["dtype"].get<std::string>());
  EXPECT_EQ(array.shape(), expected["shape"].get<Shape>());
  double sum = 0;
  double weighted_sum = 0;
  for (size_t i = 0; i < array.size(); ++i) {
    sum += element(array, i);
    weighted_sum += element(array, i) * static_cast<double>(i + 1);
  }
  EXPECT_NEAR(sum, expected["sum"], 1e-5);
  EXPECT_NEAR(weighted_sum, expected["weighted_sum"], 1e-5);
}

std::vector<std::string> names(const Arrays& arrays) {
  std::vector<std::string> keys;
  for (const auto& [name, array] : arrays) keys.push_back(name);
  return keys;
}

std::string refusal(const fs::path& path) {
  return input_error([&] { read_weights(path); });
}

TEST(Weights, AgreeWithTheExpectedReadings) {
  const nlohmann::json files = expected_in("weights");
  for (const auto& [name, expected] : files.items()) {
    SCOPED_TRACE(name);
    const fs::path path = input("weights") / name;
    EXPECT_TRUE(is_weights(read_file(path).substr(0, 32)));
    if (expected == "error") {
      EXPECT_THAT(refusal(path), HasSubstr(name + ": it is truncated"));
      continue;
    }
    const Weights weights = read_weights(path);
    EXPECT_EQ(weights.under, expected.value("under", ""));
    EXPECT_EQ(weights.prefix, expected.value("prefix", ""));
    ASSERT_EQ(weights.tensors.size(), expected["tensors"].size());
    for (const auto& [key, array] : weights.tensors) expect_tensor(array, expected["tensors"].at(key));
  }
}

TEST(Weights, RoundTrip) {
  const Scratch scratch;
  Random random(Key(1));
  for (int trial = 0; trial < 20; ++trial) {
    const bool torch = trial % 2 == 0;
    Arrays arrays;
    for (int code = 1; code <= static_cast<int>(torch ? DType::c128 : DType::c64); ++code) {
      arrays[str("größe.", random.below(100))] =
          noise(random, static_cast<DType>(code), random_shape(random));
    }
    torch ? write_torch_file(scratch / "file", arrays) : write_safetensors(scratch / "file", arrays);
    const Weights weights = read_weights(scratch / "file");
    EXPECT_EQ(weights.format, torch ? "torch" : "safetensors");
    ASSERT_EQ(names(weights.tensors), names(arrays));
    for (const auto& [name, array] : arrays) EXPECT_TRUE(identical(weights.tensors.at(name), array)) << name;
  }
}

TEST(Weights, EveryCutIsRefusedAndNoDamageCrashes) {
  const Scratch scratch;
  Random random(Key(2));
  for (const char* name : {"weights/model.safetensors", "weights/legacy_format.pth", "weights/nested.pt",
                           "torch/views_deflated.pt", "torch/checkpoint_legacy5.pt"}) {
    const std::string bytes = read_file(input(name));
    for (int trial = 0; trial < 100; ++trial) {
      const int64_t place = random.below(std::ssize(bytes));
      ASSERT_THAT(refusal(scratch.write("cut.pt", bytes.substr(0, place))), HasSubstr("cut.pt"))
          << name << " at " << place;
      const std::string message =
          refusal(scratch.write("hit.pt", std::string(bytes).replace(place, 1, little(random.bits(), 1))));
      ASSERT_THAT(message, testing::AnyOf(HasSubstr("hit.pt"), input_error([] {})))
          << name << " at " << place;
    }
  }
}

TEST(Weights, OtherFilesAreCalledWhatTheyAre) {
  const Scratch scratch;
  EXPECT_THAT(refusal(scratch.write("a", "")), HasSubstr("it is empty"));
  EXPECT_THAT(refusal(scratch.write("a", "version https://git-lfs.example/spec/v1")),
              HasSubstr("git lfs pull"));
  EXPECT_THAT(refusal(scratch.write("a", "\x80\x04}.")), HasSubstr("plain pickle"));
  EXPECT_THAT(refusal(scratch.write("a", little(1 << 30, 8) + "{}")), HasSubstr("past the limit"));
  EXPECT_THAT(refusal(input("torch/script.pt")), HasSubstr("torch.jit.load(path).state_dict()"));
  EXPECT_THAT(refusal(input("torch/sparse.pt")), HasSubstr("'w' is sparse"));
  EXPECT_THAT(refusal(input("torch/bits8.pt")), HasSubstr("'w' has the type bits8"));
}

TEST(Torch, ReadsEveryType) {
  for (const char* name : {"dtypes_zip2.pt", "dtypes_legacy5.pt"}) {
    const Arrays tensors = read_weights(input("torch") / name).tensors;
    EXPECT_EQ(tensors.size(), 12U);
    for (const auto& [key, array] : tensors) EXPECT_EQ(dtype_name(array.dtype()), key);
    EXPECT_THAT(values_of<int16_t>(tensors.at("int16")), ElementsAre(0, 3, 1, 4, 2, 5));
    EXPECT_THAT(values_of<double>(tensors.at("complex128")), ElementsAre(0, 0, 3, 0, 1, 0, 4, 0, 2, 0, 5, 0));
  }
}

TEST(Torch, ReadsEveryKindOfView) {
  for (const char* name : {"views_zip2.pt", "views_legacy5.pt", "views_deflated.pt", "views_unchecked.pt"}) {
    const Arrays tensors = read_weights(input("torch") / name).tensors;
    EXPECT_THAT(values_of(tensors.at("permuted")[1]), ElementsAre(1, 5, 9, 13, 17, 21));
    EXPECT_THAT(values_of(tensors.at("sliced")), ElementsAre(16, 18, 20, 22));
    EXPECT_THAT(values_of(tensors.at("scalar")), ElementsAre(23));
    EXPECT_THAT(values_of(tensors.at("expanded")), ElementsAre(0, 1, 2, 3, 0, 1, 2, 3));
    EXPECT_THAT(tensors.at("empty").shape(), ElementsAre(0, 3));
    EXPECT_THAT(values_of(tensors.at("parameter")[0]), ElementsAre(12, 13, 14, 15));
    EXPECT_THAT(values_of(tensors.at("conjugated")), ElementsAre(1, -2, 3, 4));
    EXPECT_THAT(values_of(tensors.at("negated")), ElementsAre(-2, 4));
    EXPECT_THAT(values_of(tensors.at("tagged")), ElementsAre(1, 1));
  }
}

TEST(Torch, TiedTensorsShareTheirMemory) {
  const Arrays tensors = read_weights(input("weights/tied.pt")).tensors;
  EXPECT_EQ(tensors.at("embed.weight").data(), tensors.at("head.weight").data());
}

TEST(Torch, FindsTheModelAmongOtherThings) {
  const std::map<std::string, std::string> cases{{"checkpoint_zip2.pt", "model_state_dict"},
                                                 {"checkpoint_legacy5.pt", "model_state_dict"},
                                                 {"module_zip2.pt", ""},
                                                 {"module_zip5.pt", ""},
                                                 {"nested_module_zip4.pt", "model"},
                                                 {"tuple_zip4.pt", "1"}};
  for (const auto& [name, under] : cases) {
    const Weights weights = read_weights(input("torch") / name);
    EXPECT_EQ(weights.under, under) << name;
    EXPECT_THAT(names(weights.tensors), ElementsAre("0.bias", "0.weight", "1.bias", "1.num_batches_tracked",
                                                    "1.running_mean", "1.running_var", "1.weight"))
        << name;
  }
  EXPECT_THAT(names(read_weights(input("torch/checkpoint_zip2.pt")).everything),
              testing::IsSupersetOf({"loss", "optimizer.state.0.exp_avg", "model_state_dict.0.bias"}));
  const Weights pair = read_weights(input("torch/pair_zip3.pt"));
  EXPECT_THAT(names(pair.tensors),
              AllOf(testing::SizeIs(14), testing::IsSupersetOf({"D.0.bias", "G.0.bias"})));
}

std::string text(const std::string& content) { return "X" + little(content.size(), 4) + content; }

std::string repeated(const std::string& piece, size_t count) {
  std::string all;
  while (count-- > 0) all += piece;
  return all;
}

/// A float32 tensor on the storage "0", which has two elements.
std::string tensor(int offset = 0, int length = 2) {
  return "ctorch._utils\n_rebuild_tensor_v2\n((" + text("storage") + "ctorch\nFloatStorage\n" + text("0") +
         text("cuda:0") + "K\2tQJ" + little(offset, 4) + "J" + little(length, 4) + "\x85K\1\x85\x89}tR";
}

std::string dict(const std::map<std::string, std::string>& entries) {
  std::string pickle = "}(";
  for (const auto& [key, value] : entries) pickle += text(key) + value;
  return pickle + "u";
}

/// Torch files around pickles that are written out by hand.
class Pickles : public testing::Test {
 public:
  fs::path file(const std::string& pickle) const {
    File out = File::create(scratch / "made.pt");
    zip::Writer archive(out);
    archive.add("made/data.pkl", "\x80\2" + pickle + ".");
    archive.add("made/data/0", "01234567");
    archive.finish();
    return out.path();
  }

  Scratch scratch;
};

TEST_F(Pickles, TheModelIsChosenByTheDocumentedRules) {
  const std::string state = dict({{"a", tensor()}, {"b", tensor()}});
  const std::string optimizer = dict({{"param_groups", "]"}, {"state", state}});
  const auto under = [&](const std::map<std::string, std::string>& entries) {
    return read_weights(file(dict(entries))).under;
  };
  EXPECT_EQ(under({{"model", optimizer}, {"other", state}}), "other");
  EXPECT_EQ(under({{"model", dict({{"state_dict", state}})}, {"ema", state}}), "model.state_dict");
  EXPECT_EQ(
      under({{"model", text("resnet18")}, {"generator", state}, {"loss", tensor()}, {"rng_state", state}}),
      "generator");
  EXPECT_EQ(under({{"params_ema", state}}), "params_ema");
  EXPECT_EQ(under({{"a", tensor()}, {"b", tensor()}, {"extra", state}}), "");
  EXPECT_TRUE(read_weights(file(optimizer)).tensors.empty());
  EXPECT_THAT(names(read_weights(file(tensor())).tensors), ElementsAre("made"));
}

TEST_F(Pickles, WrappersMayBeStackedButMustCoverEveryName) {
  EXPECT_EQ(
      read_weights(file(dict({{"_orig_mod.module.a", tensor()}, {"_orig_mod.module.b", tensor()}}))).prefix,
      "_orig_mod.module.");
  EXPECT_EQ(read_weights(file(dict({{"module.a", tensor()}, {"scale", tensor()}}))).prefix, "");
}

TEST_F(Pickles, ReadsTheOrderedDictOfPython2) {
  EXPECT_THAT(names(read_weights(file("ccollections\nOrderedDict\n]](U\1w" + tensor() + "ea\x85R")).tensors),
              ElementsAre("w"));
}

TEST_F(Pickles, NothingIsRun) {
  const std::string call = "cos\nmkdir\n" + text(scratch / "witness") + "\x85R";
  EXPECT_THAT(names(read_weights(file(dict({{"call", call}, {"w", tensor()}}))).tensors), ElementsAre("w"));
  EXPECT_FALSE(fs::exists(scratch / "witness"));
}

TEST_F(Pickles, ACycleIsFollowedOnce) {
  EXPECT_THAT(names(read_weights(file("}q\1(" + text("me") + "h\1" + text("w") + tensor() + "u")).everything),
              ElementsAre("w"));
}

TEST_F(Pickles, DamageIsNamed) {
  EXPECT_THAT(refusal(file(dict({{"w", tensor(1, 2)}}))),
              HasSubstr("made.pt: its tensor 'w' reaches past its storage"));
  EXPECT_THAT(refusal(file(tensor(-1, 1))), HasSubstr("describes a tensor wrongly"));
  EXPECT_THAT(refusal(file("R")), HasSubstr("lacks its operands"));
  EXPECT_THAT(refusal(file("h\7")), HasSubstr("leads nowhere"));
  EXPECT_THAT(refusal(file("}")), HasSubstr("no tensors"));
  std::string bytes = read_file(file(tensor()));
  EXPECT_THAT(refusal(scratch.write("hit.pt", bytes.replace(bytes.find("01234567"), 1, "9"))),
              HasSubstr("checksum"));
}

TEST_F(Pickles, ASmallFileCannotAskForMuch) {
  EXPECT_THAT(refusal(input("torch/huge.pt")), HasSubstr("expand past the limit"));
  EXPECT_THAT(refusal(file("Nr\xFF\xFF\xFF\x7F")), HasSubstr("memo index"));
  EXPECT_THAT(refusal(file(tensor() + repeated("\x85", 100'000))), HasSubstr("nest past the limit"));
  EXPECT_THAT(refusal(file(repeated("N", bounds::pickle_stack + 1))), HasSubstr("stack is past the limit"));
  // Each "2\x86" pairs a value with itself.
  EXPECT_THAT(refusal(file(tensor() + repeated("2\x86", 100))), HasSubstr("past the limit"));
  EXPECT_THAT(refusal(file("N" + repeated("2\x86", 100))), HasSubstr("no tensors"));
}

}  // namespace
}  // namespace graft::core
