// Keeps the tables of docs/operations.md equal to the table of operations.
// With NND_UPDATE_DOCS=1, it rewrites them.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cctype>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "core/ops/op_table.h"
#include "cpu_backend/tuned/tuned_device.h"

namespace nnd {

#define NND_OP_FAMILY(name) std::span<const OpSpec> name##Ops();
#include "core/ops/families.inc"
#undef NND_OP_FAMILY

namespace {

constexpr std::string_view kMarker =
    "<!-- The rest is generated from the table of operations. -->\n";

std::string ShortNames(TypeSet types) {
  using enum OperandType;
  constexpr std::pair<OperandType, std::string_view> kNames[] = {
      {kTensorFloat64, "f64"},
      {kTensorFloat32, "f32"},
      {kTensorFloat16, "f16"},
      {kTensorInt32, "i32"},
      {kTensorInt64, "i64"},
      {kTensorQuant8Asymm, "u8"},
      {kTensorQuant8AsymmSigned, "i8"},
      {kTensorQuant8Symm, "s8"},
      {kTensorQuant8SymmPerChannel, "c8"},
      {kTensorQuant16Asymm, "u16"},
      {kTensorQuant16Symm, "s16"},
      {kTensorBool8, "bool"}};
  std::string text;
  for (const auto& [type, name] : kNames) {
    if (types.contains(type)) text += fmt::format("{}{}", text.empty() ? "" : " ", name);
  }
  return text;
}

/// The file in core/ops whose opening comment describes `family`.
std::string FileOf(std::string_view family) {
  std::string stem;
  for (const char letter : family) {
    if (std::isupper(letter) != 0 && !stem.empty()) stem += '_';
    stem += static_cast<char>(std::tolower(letter));
  }
  const bool has_comment = std::ifstream(NND_SOURCE_DIR "/core/ops/" + stem + ".cc").peek() == '/';
  return stem + (has_comment ? ".cc" : ".h");
}

std::string Table(std::string_view title, bool extended) {
  std::map<std::string_view, std::string> rows;
  const auto add = [&](std::string_view family, std::span<const OpSpec> ops) {
    for (const OpSpec& spec : ops) {
      if ((spec.level > FeatureLevel::k8) != extended) continue;
      rows[spec.name] = fmt::format(
          "| `{0}` |{1} {2} | {3} | [{4}](../core/ops/{4}) |\n", spec.name,
          extended ? "" : fmt::format(" {} |", static_cast<int>(spec.level)),
          ShortNames(spec.types), HasFastKernel(spec.type) ? "yes" : "no", FileOf(family));
    }
  };
#define NND_OP_FAMILY(name) add(#name, name##Ops());
#include "core/ops/families.inc"
#undef NND_OP_FAMILY
  std::string text = fmt::format(
      "\n## {}\n\n| Operation |{} Types | Fast kernel | Rules |\n|{} --- | --- | --- | --- |\n",
      title, extended ? "" : " Level |", extended ? "" : " --- |");
  for (const auto& [name, row] : rows) text += row;
  return text;
}

TEST(Manual, ListsEveryOperationAsItIs) {
  const char* const path = NND_SOURCE_DIR "/docs/operations.md";
  std::ostringstream stream;
  stream << std::ifstream(path).rdbuf();
  const std::string manual = stream.str();
  const size_t marker = manual.find(kMarker);
  ASSERT_NE(marker, std::string::npos) << path;

  const std::string current = manual.substr(0, marker + kMarker.size()) +
                              Table("NNAPI's operations", false) + Table("Beyond NNAPI", true);
  if (std::getenv("NND_UPDATE_DOCS") != nullptr) {
    ASSERT_TRUE(std::ofstream(path) << current) << path;
    return;
  }
  EXPECT_TRUE(manual == current)
      << path << " is out of date. To rewrite it, run\n"
      << "NND_UPDATE_DOCS=1 build/tests/nnd_operations_test --gtest_filter=Manual.*";
}

}  // namespace
}  // namespace nnd
