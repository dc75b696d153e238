// The source `text`, and causal_lm on it. text/make_tokenizers.py has made its inputs and the expected ids.
#include <cstring>
#include <set>

#include "support/process.h"

namespace graft::core {
namespace {

class TextSource : public Workspace {
 protected:
  using Ids = std::vector<uint16_t>;

  void SetUp() override { fs::copy(source_dir() / "tests/data/text", here.path()); }

  /// `data` is the content of that section.
  std::string config(const std::string& data) const {
    return here.write("config.yaml",
                      str("model: {plugin: exported, task: causal_lm, path: bigram.pt2}\ndata: {", data,
                          "}\noptim: {model: {lr: 0.1}}\ntrain: {steps: 60, batch_size: 4, threads: 2}\n",
                          "sample: {every: 0}\nlog: {tensorboard: false}\n"));
  }
  std::string reading(const std::string& options) const {
    return config(str("train: {source: text, length: 2, ", options, '}'));
  }

  Outcome inspect(const std::string& file, const Words& more = {}) const {
    return run(graft_command(Words{"inspect", file, "--json", "data.train.limit=1"} + more),
               {str("XDG_CACHE_HOME=", (here / "tokens").string())});
  }

  /// Those that the cache gets, when it is empty before.
  Ids tokens_of(const std::string& options) const {
    fs::remove_all(here / "tokens");
    EXPECT_TRUE(succeeds(inspect(reading(options))));
    return cached_tokens();
  }

  fs::path cached_file() const {
    const std::vector<fs::path> files = list_folder(list_folder(here / "tokens/graft/sources/text").at(0));
    return *std::ranges::find_if(files, [](const fs::path& file) { return file.filename() != "lock"; });
  }

  Ids cached_tokens() const {
    constexpr size_t summary_bytes = 24;
    const std::string bytes = read_file(cached_file());
    Ids ids((bytes.size() - summary_bytes) / 2);
    std::memcpy(ids.data(), bytes.data(), 2 * ids.size());
    return ids;
  }

  /// With | for the end of a document.
  std::string bytes_of(const std::string& options) const {
    std::string text;
    for (const uint16_t id : tokens_of(options)) text += id == 0 ? '|' : static_cast<char>(id);
    return text;
  }

  static std::vector<std::string> lines_of(const std::string& text) {
    std::vector<std::string> lines;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) lines.push_back(line);
    return lines;
  }

  Json expected(const std::string& tokenizer) const {
    return read_json_object(here / "expected.json").at(tokenizer);
  }

  static std::string repeated(const std::string& text, int count) {
    std::string all;
    for (int i = 0; i < count; ++i) all += text;
    return all;
  }
};

TEST_F(TextSource, IdsAreThoseOfTheTokenizersPackage) {
  for (const char* name : {"gpt2", "smollm", "llama3", "llama2", "metaspace", "bert"}) {
    EXPECT_EQ(tokens_of(str("path: documents.jsonl, tokenizer: ", name, ".json")),
              expected(name)["ids"].get<Ids>())
        << name;
  }
}

TEST_F(TextSource, CuttingALongDocumentLeavesItsIds) {
  const std::vector<std::string> lines = lines_of(read_file(here / "documents.jsonl"));
  std::string text;
  for (size_t i = 0; i < 7000; ++i)
    text += str(Json::parse(lines[i * 7 % lines.size()])["text"].get<std::string>(), ' ', i);
  text.append(600'001, 'a');
  for (int i = 0; i < 120'000; ++i) text += std::to_string(i);
  here.write("long.jsonl", Json{{"text", text}}.dump());

  for (const char* name : {"llama3", "llama2"}) {
    const Ids ids = tokens_of(str("path: long.jsonl, tokenizer: ", name, ".json"));
    uint64_t checksum = 0;
    for (uint64_t place = 1; const uint16_t id : ids) checksum += id * place++;
    EXPECT_EQ(Json({ids.size(), checksum}), expected(name)["long"]) << name;
  }
}

TEST_F(TextSource, ReadsFilesAsPeopleSaveThem) {
  // A block of the reader ends within the CRLF, and the next within the pear.
  const std::string filler(262'144 - 8, 'x');
  here.write("texts/a.TXT", str("\uFEFFone\r", filler, "\r\n", filler, "12345🍐\r\n\r\n"));
  here.write("texts/b/c.jsonl",
             "\uFEFF{\"body\": \"two\\r\\n\", \"n\": 1}\r\n\r\n \n{\"body\": \"\"}\n{\"body\": \"é\"}");
  here.write("texts/b/empty.txt", "");
  here.write("texts/.hidden.txt", "no");
  here.write("texts/README.md", "no");
  here.write("named.md", "three");
  EXPECT_TRUE(bytes_of("path: [named.md, texts, texts/a.TXT], key: body") ==
              str("three|one\n", filler, '\n', filler, "12345🍐\n\n|two\r\n|é|"));
  EXPECT_THAT(inspect("config.yaml").err, HasSubstr("README.md"));
}

TEST_F(TextSource, TheCacheIsUsedUntilTheTextChanges) {
  here.write("a.txt", "first");
  ASSERT_EQ(bytes_of("path: a.txt"), "first|");
  const fs::file_time_type made = fs::last_write_time(cached_file());
  ASSERT_TRUE(succeeds(inspect("config.yaml", {"data.train.length=3"})));
  EXPECT_EQ(fs::last_write_time(cached_file()), made);
  here.write("a.txt", "ab");
  ASSERT_TRUE(succeeds(inspect("config.yaml")));
  EXPECT_EQ(cached_tokens(), (Ids{'a', 'b', 0}));
}

TEST_F(TextSource, EachLineIsOnOneSideAndStaysThereAsTextIsAdded) {
  const auto write = [&](int count) {
    std::string plain;
    std::string records;
    for (int i = 0; i < count; ++i) {
      plain += str("line ", i, '\n');
      records += str(R"({"text": "record )", i, "\\n\"}\n");
    }
    here.write("texts/a.txt", plain);
    here.write("texts/b.jsonl", records);
  };
  const auto side = [&](const char* name) {
    std::string text = bytes_of(str("path: texts, val_share: 0.2, split: ", name));
    std::erase(text, '|');
    const std::vector<std::string> lines = lines_of(text);
    return std::set<std::string>(lines.begin(), lines.end());
  };
  write(5000);
  const std::set<std::string> train = side("train");
  const std::set<std::string> val = side("val");
  std::set<std::string> both = train;
  both.insert(val.begin(), val.end());
  EXPECT_EQ(train.size() + val.size(), 10'000);
  EXPECT_EQ(both.size(), 10'000);
  for (const char* kind : {"line", "record"}) {
    EXPECT_NEAR(std::ranges::count_if(val, [&](const std::string& line) { return line.starts_with(kind); }),
                1000, 150);
  }

  write(9000);
  here.write("texts/0.txt", "a file that comes first\n");
  std::set<std::string> later = side("val");
  std::erase_if(later, [&](const std::string& line) { return !both.contains(line); });
  EXPECT_EQ(later, val);
}

TEST_F(TextSource, ValidationFollowsTrainingAndMustNotOverlapIt) {
  here.write("texts/a.txt", repeated("the pear on the quince\n", 1000));
  here.write("texts/b.txt", repeated("the root\n", 10));
  const std::string file = config(
      "train: {source: text, path: texts, tokenizer: gpt2.json, length: 8, split: train, val_share: 0.3},"
      "val: {source: text, path: texts, split: val}");
  const Outcome outcome = inspect(file);
  ASSERT_TRUE(succeeds(outcome));
  const Json found = Json::parse(outcome.out);
  for (const char* key : {"tokenizer", "shape.tokens", "val_share"})
    EXPECT_EQ(found["val"].at(key), found["train"].at(key));

  EXPECT_TRUE(fails(inspect(file, {"data.val.val_share=0.4"}), 2, "overlap in"));
  EXPECT_TRUE(fails(inspect(file, {"data.val.path=texts/b.txt", "data.val.split=all"}), 2, "b.txt"));
  EXPECT_TRUE(fails(inspect(file, {"data.val.tokenizer=llama2.json"}), 2, "another tokenizer"));
  EXPECT_THAT(inspect(file, {"data.val.split=train"}).err, HasSubstr("flatter"));
}

TEST_F(TextSource, DamageIsNamedWithItsLine) {
  const auto refuses = [&](const std::string& name, const std::string& content, const std::string& cause) {
    here.write(name, content);
    EXPECT_TRUE(fails(inspect(reading("path: " + name)), 2, cause));
  };
  const std::string good = repeated("{\"text\": \"fine\"}\r\n\r\n", 20'000);
  refuses("a.jsonl", good + R"({"text": "cut)", "a.jsonl, line 40001 is not JSON");
  refuses("a.jsonl", R"({"body": "x", "id": 1})", "line 1 lacks the key 'text', and has: body, id");
  refuses("a.jsonl", "\n{\"text\": null}", "line 2 has no string under 'text'");
  refuses("a.txt", "one\ntwo\ncaf\xE9\n", "a.txt, line 3 is not UTF-8");
  refuses("a.txt", "", "the text has 0 tokens");
}

TEST_F(TextSource, WhatIsNotImplementedIsRefusedByName) {
  const auto refuses = [&](const char* key, const Json& value, const std::string& cause) {
    Json file = read_json_object(here / "gpt2.json");
    file[Json::json_pointer(key)] = value;
    here.write("folder/tokenizer.json", file.dump());
    EXPECT_TRUE(fails(inspect(reading("path: documents.jsonl, tokenizer: folder")), 2, cause));
  };
  refuses("/model/type", "Unigram", "model 'Unigram'");
  refuses("/model/dropout", 0.1, "'dropout'");
  refuses("/normalizer/type", "Precompiled", "normalizer 'Precompiled'");
  refuses("/model/merges/0", 3, "is damaged");
}

TEST_F(TextSource, ARunResumesOnlyOnItsOwnTokensAndSamplesWithoutThem) {
  here.write("first/a.jsonl", repeated("{\"text\": \"pear of 梨!\"}\n", 100));
  fs::copy(here / "gpt2.json", here / "first/tokenizer.json");
  const std::string file = config("train: {source: text, path: first/a.jsonl, tokenizer: first, length: 16}");
  ASSERT_TRUE(succeeds(train(file, "run", {"checkpoint.every=30"})));

  copy_up_to(30, "run", "moved");
  fs::rename(here / "first", here / "second");
  const Words moved{"--resume", "auto", "checkpoint.every=30", "data.train.path=second/a.jsonl"};
  EXPECT_TRUE(fails(train(file, "moved", moved + Words{"data.train.tokenizer=smollm.json"}), 2,
                    "'tokenizer' is another"));
  ASSERT_TRUE(succeeds(train(file, "moved", moved + Words{"data.train.tokenizer=second"})));
  EXPECT_EQ(newest_hash("moved"), newest_hash("run"));

  fs::remove_all(here / "second");
  ASSERT_TRUE(succeeds(graft({"sample", "run", "--out", "texts", "sample.prompt=pear of",
                              "sample.temperature=0", "sample.count=1"})));
  EXPECT_EQ(read_file(list_folder(here / "texts").at(0)), "pear of 梨!\n");
}

TEST_F(TextSource, TheModelMustFitTheTokenizer) {
  const std::string file = reading("path: documents.jsonl, tokenizer: gpt2.json");
  const fs::path six_tokens = source_dir() / "tests/exported/inputs/language.pt2";
  EXPECT_TRUE(fails(train(file, "run", {"model.path=" + six_tokens.string()}), 2, "embeddings for 6 tokens"));
  EXPECT_TRUE(fails(train(file, "run", {"model.tokenizer=gpt2.json", "data.train.tokenizer=null"}), 2,
                    "the training data has none"));
}

}  // namespace
}  // namespace graft::core
