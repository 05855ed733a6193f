// Level 9 is frozen: a driver that declares it was built for exactly these operations and forms.
// Whatever is new belongs to a later level.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "core/ops/op_table.h"
#include "core/ops/validate.h"
#include "tests/support/examples.h"

namespace nnd {
namespace {

std::vector<OperandType> AllTypes() {
  std::vector<OperandType> types;
  for (int32_t code = 0; code < 64; ++code) {
    if (ElementBytes(OperandType{code}) != 0) types.push_back(OperandType{code});
  }
  return types;
}

/// Adds the types of the operands, if level 9 has this form.
void AddIfAccepted(const Example& form, std::set<std::string>& signatures) {
  Subgraph subgraph{.operands = form.inputs + form.outputs};
  Operation operation{form.type};
  std::string text;
  for (uint32_t index = 0; index < subgraph.operands.size(); ++index) {
    (index < form.inputs.size() ? operation.inputs : operation.outputs).push_back(index);
    text += (index == form.inputs.size() ? " > " : " ") + Name(subgraph.operands[index].type);
  }
  const Result<FeatureLevel> level = ValidateOperation({}, subgraph, operation);
  if (level.ok() && *level <= FeatureLevel::kExtended) signatures.insert(text);
}

/// Those of the examples, and of each with one operand more, fewer, or of another type.
std::set<std::string> SignaturesOf(OpType type) {
  static const std::vector<OperandType> kTypes = AllTypes();
  std::set<std::string> signatures;
  for (Example form : ExamplesOf(type)) {
    std::set<std::string> own;
    AddIfAccepted(form, own);
    if (own.empty()) continue;
    for (Operands* side : {&form.inputs, &form.outputs}) {
      const Operands original = *side;
      for (size_t index = 0; index <= original.size(); ++index) {
        for (const OperandType other : kTypes) {
          *side = original;
          Operand& changed = index < original.size() ? (*side)[index] : side->emplace_back();
          if (changed.type != other || index == original.size()) {
            changed = {other, IsScalar(other) ? Shape() : Shape::UnknownRank(), {.scale = 1}};
          }
          AddIfAccepted(form, signatures);
        }
      }
      side->assign(original.begin(), original.end() - 1);
      AddIfAccepted(form, signatures);
      *side = original;
    }
  }
  return signatures;
}

/// "CODE NAME LEVEL", then how many signatures it has, and their FNV-1a hash.
std::string Describe(const OpSpec& spec) {
  const auto signatures =
      IsControlFlow(spec.type) ? std::set<std::string>() : SignaturesOf(spec.type);
  uint32_t hash = 2166136261;
  for (const std::string& signature : signatures) {
    for (const char letter : signature + ";") hash = (hash ^ letter) * 16777619;
  }
  return fmt::format("{} {} {} {} {:08x}", static_cast<int32_t>(spec.type), spec.name,
                     static_cast<int32_t>(spec.level), signatures.size(), hash);
}

TEST(Level9, HasTheCodesAndSignaturesThatWereReleased) {
  std::set<std::string> pinned;
  std::ifstream file(NND_SOURCE_DIR "/tests/compatibility/level9.txt");
  for (std::string line; std::getline(file, line);) pinned.insert(line);
  for (const OpSpec& spec : AllOps()) {
    if (spec.level > FeatureLevel::kExtended) continue;
    const std::string line = Describe(spec);
    EXPECT_EQ(pinned.erase(line), 1U) << "not as released: " << line;
  }
  EXPECT_EQ(pinned, std::set<std::string>());
}

TEST(Level9, HasTheTypesThatWereReleased) {
  std::vector<int32_t> codes;
  for (const OperandType type : AllTypes()) {
    Operand operand{type, IsScalar(type) ? Shape() : Shape{1}};
    if (!ValidateOperandType(operand).ok()) operand.quantization.scale = 1;
    if (*ValidateOperandType(operand) <= FeatureLevel::kExtended) {
      codes.push_back(static_cast<int32_t>(type));
    }
  }
  EXPECT_EQ(codes, (std::vector{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 32}));
}

}  // namespace
}  // namespace nnd
