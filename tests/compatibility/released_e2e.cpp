// The promise to plugins: what tests/released holds, or was written against, stays as it is.
#include <regex>

#include "support/process.h"

namespace graft::core {
namespace {

/// What a compiler takes from the C headers below `folder`: each struct's members in order, and under ""
/// every constant, type, function and macro.
using Declarations = std::map<std::string, Words>;

std::string without_comments(std::string text) {
  for (size_t start = 0; (start = text.find("/*", start)) != std::string::npos;)
    text.erase(start, text.find("*/", start) + 2 - start);
  return text;
}

/// The parts between separators, without white space.
Words bare_parts(std::string text, char separator) {
  std::erase_if(text, [&](char letter) {
    return letter != separator && (std::isspace(letter) != 0 || letter == '\\');
  });
  Words parts = split(text, separator);
  std::erase(parts, "");
  return parts;
}

Declarations declarations_in(const fs::path& folder) {
  Declarations found;
  std::vector<fs::path> headers = list_folder(folder / "graft/abi");
  if (fs::exists(folder / "graft/embed.h")) headers.push_back(folder / "graft/embed.h");
  for (const fs::path& header : headers) {
    if (header.filename() == "layout.h") continue;  // The compiler checks it, in each plugin.
    const std::string text = without_comments(read_file(header));
    const auto each = [&](const char* pattern, const std::function<void(const std::smatch&)>& action) {
      const std::regex expression(pattern);
      std::for_each(std::sregex_iterator(text.begin(), text.end(), expression), {}, action);
    };
    each(R"(typedef struct (\w+) \{)", [&](const std::smatch& start) {
      const auto body = static_cast<size_t>(start.position() + start.length());
      found[start[1]] = bare_parts(text.substr(body, text.find(str("} ", start[1], ';'), body) - body), ';');
    });
    each(
        R"(GRAFT_\w+ = \d+|#define GRAFT_(SLOT|MANIFEST|ENTRY|ABI_MAJOR)\w* .+|typedef [^;{]+;|\n\w[\w *]* graft_\w+\([^;{]*\);)",
        [&](const std::smatch& match) { found[""].push_back(bare_parts(match.str(), ';').front()); });
  }
  return found;
}

/// What has been moved, changed or removed. Structs that lead with their size may grow at the end.
Words breaks(const Declarations& released, Declarations today) {
  Words found;
  for (const auto& [name, members] : released) {
    const Words& now = today[name];
    for (size_t i = 0; i < members.size(); ++i) {
      if (name.empty() ? std::ranges::count(now, members[i]) == 0 : i >= now.size() || now[i] != members[i])
        found.push_back(str(name, ' ', members[i]));
    }
    if (!name.empty() && members.front() != "uint32_tstruct_size" && now.size() != members.size())
      found.push_back(name);
  }
  return found;
}

class Released : public Workspace {
 protected:
  static fs::path frozen() { return source_dir() / "tests/released/1.0"; }
};

TEST_F(Released, NoDeclarationHasChanged) {
  const Declarations released = declarations_in(frozen());
  EXPECT_THAT(breaks(released, declarations_in(source_dir() / "sdk/include")), ElementsAre());

  // The comparison itself must notice each kind of break, and allow growth.
  const auto breaks_after = [&](const std::string& header, const std::string& from, const std::string& to) {
    fs::copy(frozen(), here / "edited", fs::copy_options::recursive | fs::copy_options::overwrite_existing);
    std::string text = read_file(frozen() / "graft/abi" / header);
    here.write("edited/graft/abi/" + header, text.replace(text.find(from), from.size(), to));
    return breaks(released, declarations_in(here / "edited")).size();
  };
  EXPECT_EQ(breaks_after("value.h", "GRAFT_DTYPE_F32 = 9", "GRAFT_DTYPE_F32 = 19"), 1);
  EXPECT_EQ(breaks_after("host.h", "int64_t done, int64_t total", "int64_t total, int64_t done"), 1);
  EXPECT_EQ(breaks_after("setup.h", "\"pair\"", "\"couple\""), 1);
  EXPECT_GT(breaks_after("context.h", "int64_t step;", "int64_t epoch; int64_t step;"), 1);
  EXPECT_EQ(breaks_after("value.h", "} graft_value;", "int64_t more; } graft_value;"), 1);
  EXPECT_EQ(breaks_after("context.h", "} graft_context;", "int64_t more; } graft_context;"), 0);
}

TEST_F(Released, NorHasOneOfTheSecondRelease) {
  const fs::path second = source_dir() / "tests/released/1.1";
  const Declarations released = declarations_in(second);
  EXPECT_THAT(breaks(released, declarations_in(source_dir() / "sdk/include")), ElementsAre());

  fs::copy(second, here / "edited", fs::copy_options::recursive);
  std::string text = read_file(second / "graft/embed.h");
  here.write("edited/graft/embed.h", text.insert(text.find("int64_t first, int64_t count"), "int flags, "));
  EXPECT_EQ(breaks(released, declarations_in(here / "edited")).size(), 1);
}

TEST_F(Released, EveryMemberMeansWhatItMeant) {
  write_safetensors(here / "start.safetensors", {{"theirs", floats({2}, {1, -1})}});
  const Outcome outcome = train(frozen() / "witness.yaml", "run", {"init=start.safetensors"});
  ASSERT_TRUE(succeeds(outcome));
  EXPECT_THAT(outcome.err, HasSubstr("warning: the witness speaks"));

  // Six updates on the whole set, at half the rate, with the gradient doubled.
  std::array<double, 2> w{1, -1};
  for (int update = 0; update < 6; ++update) {
    std::array<double, 2> gradient{};
    for (const double x : {0, 1, 2, 3}) {
      const double slope = 2 * 2 * ((w[0] * x) + w[1] - (3 * x)) / 4;
      gradient = {gradient[0] + (slope * x), gradient[1] + slope};
    }
    w = {w[0] - (0.025 * gradient[0]), w[1] - (0.025 * gradient[1])};
  }
  const Arrays saved = read_safetensors(newest("run"));
  EXPECT_LT(
      relative_error(saved.at("line.w"), floats({2}, {static_cast<float>(w[0]), static_cast<float>(w[1])})),
      1e-6);
  EXPECT_THAT(values_of(saved.at("line.updates")), ElementsAre(6));
  EXPECT_THAT(series("run", "train/target"), ElementsAre(4.5, 4.5, 4.5));
  EXPECT_THAT(series("run", "val/whole"), ElementsAre(18, 18));
  EXPECT_EQ(read_file(folder("run").samples() / "word-step-00000003.txt"), "witnessed");
  EXPECT_TRUE(identical(read_safetensors(folder("run").samples() / "w-step-00000003.safetensors").at("w"),
                        saved.at("line.w")));
  EXPECT_TRUE(succeeds(
      train(frozen() / "witness.yaml", "second", {str("model.teacher=", newest("run").parent_path())})));
}

/// The build has compiled them against today's SDK.
TEST_F(Released, ItsExamplesStillTrain) {
  for (const std::string name : {"char_lm", "latent_diffusion", "wgan_gp"}) {
    fs::copy(frozen() / "examples" / name, here / name);
    fs::copy(build_dir() / "tests/released/plugins", here / name / "build");
    if (name == "latent_diffusion") {
      ASSERT_TRUE(succeeds(train(name + "/smoke-vqgan.yaml", name + "/runs/smoke-vqgan", {"train.steps=2"})));
    }
    ASSERT_TRUE(succeeds(train(name + "/smoke.yaml", name + "/run", {"train.steps=2"})));
    EXPECT_THAT(read_file(here / name / "run/run.json"), HasSubstr(str(name, "/build/", name, ".so")));
  }
}

}  // namespace
}  // namespace graft::core
