// The rules of docs/architecture.md about what each row of core/ may use.
#include <regex>

#include "support/support.h"

namespace graft::core {
namespace {

using Levels = std::map<std::string, int>;

/// From the table of the rows, in which an empty first cell repeats the level above.
Levels row_levels() {
  const std::string page = read_file(source_dir() / "docs/architecture.md");
  const std::regex line(R"(\n\| (\d*) ?\| `(\w+)` \|)");
  Levels levels;
  int level = 0;
  for (std::sregex_iterator match(page.begin(), page.end(), line); match != std::sregex_iterator(); ++match) {
    if ((*match)[1].length() > 0) level = std::stoi((*match)[1]);
    levels[(*match)[2]] = level;
  }
  return levels;
}

/// The code below `folder` by path, without comments.
std::map<fs::path, std::string> code_in(const fs::path& folder) {
  std::map<fs::path, std::string> files;
  for (const fs::path& file : fs::recursive_directory_iterator(folder)) {
    if (file.extension() != ".h" && file.extension() != ".cpp") continue;
    std::string& code = files[file.lexically_relative(folder)];
    for (const std::string& line : split(read_file(file), '\n'))
      code += line.substr(0, line.find("// ")) + '\n';
  }
  return files;
}

/// "file: header" for each include of something other than the file's own row and those above it.
std::vector<std::string> wrong_includes(const fs::path& core, const Levels& levels) {
  const std::regex include(R"re(#include "([^"/]*)([^"]*)")re");
  std::vector<std::string> wrong;
  for (const auto& [file, code] : code_in(core)) {
    const std::string own = *file.begin();
    for (std::sregex_iterator match(code.begin(), code.end(), include); match != std::sregex_iterator();
         ++match) {
      const std::string other = (*match)[1];
      if (other != own && (!levels.contains(other) || levels.at(other) >= levels.at(own)))
        wrong.push_back(str(file, ": ", other, (*match)[2]));
    }
  }
  return wrong;
}

TEST(Rows, IncludeOnlyRowsAbove) {
  EXPECT_THAT(wrong_includes(source_dir() / "core", row_levels()), ElementsAre());
}

TEST(Rows, AnIncludeThatPointsDownSidewaysOrOutIsFound) {
  const Scratch core;
  core.write("step/a.h",
             "#include \"base/a.h\"\n#include \"step/b.h\"\n#include \"train/c.h\"\n#include "
             "\"eval/d.h\"\n#include \"../e.h\"\n");
  EXPECT_THAT(wrong_includes(core.path(), row_levels()),
              ElementsAre("step/a.h: train/c.h", "step/a.h: eval/d.h", "step/a.h: ../e.h"));
}

TEST(Rows, EachIsDocumented) {
  const Levels levels = row_levels();
  for (const fs::path& folder : list_folder(source_dir() / "core"))
    EXPECT_EQ(levels.contains(folder.filename()), fs::is_directory(folder)) << folder;
}

TEST(Rows, NonePrintsExitsOrLooksForItsProgram) {
  const std::regex forbidden(R"(std::c(out|err|log)\b|\b(f?printf|f?puts|_?[eE]xit|abort)\(|/proc/self/exe)");
  for (const auto& [file, code] : code_in(source_dir() / "core")) {
    if (file == "check/subprocess.cpp") continue;  // It ends the child that it has forked.
    EXPECT_FALSE(std::regex_search(code, forbidden)) << file;
  }
}

}  // namespace
}  // namespace graft::core
