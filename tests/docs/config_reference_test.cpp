// docs/config-reference.md is made from the options that the host declares. To write it anew:
//
//   GRAFT_UPDATE_DOCS=1 ./run test -R ConfigReference
#include <regex>

#include "base/system.h"
#include "data/sources/source.h"
#include "optim/optimizer.h"
#include "optim/schedule.h"
#include "options/declared_options.h"
#include "support/support.h"

namespace graft::core {
namespace {

constexpr const char* introduction = R"(# Config reference

Every key of the host. [Configs](config.md) has the rules and the formulas, `graft plugins NAME` prints a plugin's own keys,
and [changes](changes.md#changes) describes the list `changes`. A model may bring other defaults under `losses`, `optim` and
`sample`. This page is generated from the code; see [development](development.md#generated-files).
)";

std::vector<Option> options_with(const std::string& overrides) {
  return host_options(overrides.empty() ? std::vector<std::string>() : split(overrides, ' '));
}

struct Variant {
  std::string name;
  std::string overrides;
};

struct Table {
  std::string title;
  std::string prefix;
  std::vector<Variant> variants{{}};
};

std::vector<Variant> variants_of(const std::string& key, const std::vector<std::string>& choices) {
  std::vector<Variant> variants;
  variants.reserve(choices.size());
  for (const std::string& choice : choices) variants.push_back({choice, str(key, '=', choice)});
  return variants;
}

std::vector<Variant> sources() {
  std::vector<Variant> variants;
  for (const std::string& name : built_in_sources()) {
    const std::string choice = "data.train.source=" + name;
    variants.push_back({name, choice});
    if (std::ranges::count(options_with(choice), "data.train.content", &Option::name) > 0)
      variants.push_back({name + " of audio", choice + " data.train.content=audio"});
  }
  return variants;
}

std::string default_of(const Option& option) {
  const Json& value = option.fallback;
  if (option.required) return "required";
  if (value.empty() || (value.is_string() && value.get<std::string>().empty())) return "";
  return str('`', value.is_string() ? value.get<std::string>() : value.dump(), '`');
}

/// A key belongs to the table with the longest prefix that it has.
const Table& table_of(const std::string& key, const std::vector<Table>& tables) {
  return *std::ranges::max_element(tables, {}, [&](const Table& table) {
    return key.starts_with(table.prefix) ? table.prefix.size() + 1 : 0;
  });
}

std::string table_text(const Table& table, const std::vector<Table>& tables) {
  using Row = std::pair<std::string, std::vector<std::string>>;  // Its cells, and the variants that have it.
  std::vector<Row> rows;
  for (const Variant& variant : table.variants) {
    for (const Option& option : options_with(variant.overrides)) {
      if (&table_of(option.name, tables) != &table) continue;
      const std::string key = str("| `", option.name.substr(table.prefix.size()), "` | ");
      const std::string cells =
          str(key, option.type_text(), " | ", default_of(option), " | ", option.help, " |");
      auto row = std::ranges::find(rows, cells, &Row::first);
      if (row == rows.end()) {  // Beside another meaning of the same key, if there is one.
        const auto same_key = std::ranges::find_if(
            rows.rbegin(), rows.rend(), [&](const Row& other) { return other.first.starts_with(key); });
        row = rows.insert(same_key == rows.rend() ? rows.end() : same_key.base(), {cells, {}});
      }
      row->second.push_back(variant.name);
    }
  }
  const bool has_variants = table.variants.size() > 1;
  std::string text =
      str("\n## ", table.title, "\n\n| Key | Type | Default | Meaning |", has_variants ? " For |" : "",
          "\n|---|---|---|---|", has_variants ? "---|" : "", '\n');
  for (const auto& [cells, names] : rows) {
    text +=
        str(cells,
            has_variants ? str(' ', names.size() == table.variants.size() ? "all" : join(names), " |") : "",
            '\n');
  }
  return text;
}

std::string reference_text() {
  std::vector<Table> tables{
      {"Top level", ""},
      {"`losses.<term>`", "losses.<term>."},
      {"`metrics.<name>`", "metrics.<name>."},
      {"`data`", "data."},
      {"`data.train` and `data.val`", "data.train.", sources()},
      {"`optim.<network>`", "optim.<network>.", variants_of("optim.model.use", built_in_optimizers())},
      {"`optim.<network>.schedule`", "optim.<network>.schedule.",
       variants_of("optim.model.schedule.use", built_in_schedules())},
      {"`optim.<network>.groups.<name>`", "optim.<network>.groups.<name>."},
      {"`optim.<network>.ema`", "optim.<network>.ema."}};
  for (const std::string& name : split("train checkpoint eval sample log average distributed", ' '))
    tables.push_back({str('`', name, '`'), name + '.'});
  std::string text = introduction;
  for (const Table& table : tables) text += table_text(table, tables);
  return text;
}

fs::path reference_file() { return source_dir() / "docs/config-reference.md"; }

TEST(ConfigReference, IsCurrent) {
  const std::string text = reference_text();
  if (!environment("GRAFT_UPDATE_DOCS").empty()) write_file(reference_file(), text);
  EXPECT_EQ(read_file(reference_file()), text) << "Run: GRAFT_UPDATE_DOCS=1 ./run test -R ConfigReference";
}

/// A key that only some setting reads needs a variant above, or a place in the made-up config of
/// apps/options/declared_options.cpp.
TEST(ConfigReference, HasEveryKeyThatTheCodeDeclares) {
  const std::string reference = reference_text();
  const std::regex declaration(
      R"re(\.(flag|integers?|reals?|texts?|choice|path|lengths?|optional_\w+)\(\s*"(\w+)",)re");
  int count = 0;
  for (const fs::path& file : fs::recursive_directory_iterator(source_dir() / "core")) {
    const std::string code = file.extension() == ".cpp" ? read_file(file) : "";
    for (std::sregex_iterator match(code.begin(), code.end(), declaration); match != std::sregex_iterator();
         ++match, ++count) {
      const std::string key = (*match)[2];
      EXPECT_THAT(reference,
                  testing::AnyOf(HasSubstr(str("| `", key, "` |")), HasSubstr(str('.', key, "` |"))))
          << file;
    }
  }
  EXPECT_GT(count, 100);
}

}  // namespace
}  // namespace graft::core
