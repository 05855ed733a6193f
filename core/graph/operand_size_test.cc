#include "core/graph/operand_size.h"

#include <gtest/gtest.h>

namespace nnd {
namespace {

TEST(OperandSizeTest, AnExtensionsSizeIsThatDeclaredAndNeverOverflows) {
  const Graph graph{.extensions = {"com.example.b"}};
  const Extension declared[] = {{"com.example.a", {{7, true, 2}}},
                                {"com.example.b", {{7, true, UINT32_MAX}}}};
  const auto bytes = [&](int32_t type) {
    return BytesPerElement(graph, OperandType{type}, declared);
  };
  EXPECT_EQ(bytes(ExtensionType(1, 7)), UINT32_MAX);
  EXPECT_EQ(bytes(ExtensionType(1, 8)), 0U);
  EXPECT_EQ(BytesPerElement(graph, OperandType::kTensorOemByte, {}), 1U);
  EXPECT_EQ(TensorBytes(3, {2, 5}), 30U);
  EXPECT_EQ(TensorBytes(UINT32_MAX, {kMaxDim, 1 << 14}), kImpossibleBytes);
  EXPECT_FALSE(TensorBytes(3, {kUnknownDim}));
  EXPECT_FALSE(TensorBytes(0, {1}));
}

}  // namespace
}  // namespace nnd
