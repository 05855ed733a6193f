// Shared pools, private buffers, and the accounts that both are charged to.
#include "core/memory/pool.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "nnd/graph_builder.h"
#include "tests/support/expect.h"

namespace nnd {
namespace {

UniqueFd Duplicate(const Pool& pool) { return UniqueFd(fcntl(pool.fd(), F_DUPFD_CLOEXEC, 0)); }

TEST(Pool, SharesItsBytesAtAnyOffsetAndCannotShrink) {
  ASSERT_ASSIGN(const auto pool, Pool::Create("test", 10'000));
  ASSERT_ASSIGN(const auto part, Pool::Import(Duplicate(*pool), 5001, 10, Access::kRead));
  pool->data()[5003] = std::byte{42};
  EXPECT_EQ(part->data()[2], std::byte{42});
  EXPECT_NE(part->serial(), pool->serial());
  EXPECT_NE(ftruncate(pool->fd(), 0), 0);
}

TEST(Pool, CanBeReadJustPastItsEnd) {
  ASSERT_ASSIGN(const auto pool, Pool::Create("test", sysconf(_SC_PAGESIZE)));
  EXPECT_EQ(std::count(pool->data(), pool->data() + pool->size() + kTensorTailBytes, std::byte{0}),
            static_cast<ptrdiff_t>(pool->size() + kTensorTailBytes));
}

TEST(Pool, RefusesMemoryThatCouldShrink) {
  EXPECT_ERROR(Pool::Import(UniqueFd(memfd_create("test", MFD_CLOEXEC)), 0, 0, Access::kRead),
               Code::kUnmappable, "not sealed");
  int ends[2];
  ASSERT_EQ(pipe2(ends, O_CLOEXEC), 0);
  const UniqueFd writer(ends[1]);
  EXPECT_ERROR(Pool::Import(UniqueFd(ends[0]), 0, 0, Access::kRead), Code::kUnmappable, "neither");
}

TEST(Pool, RefusesRangesPastItsEnd) {
  ASSERT_ASSIGN(const auto pool, Pool::Create("test", 100));
  EXPECT_OK(pool->Slice(100, 0));
  for (const auto& [offset, size] :
       {std::pair<uint64_t, uint64_t>{0, 101}, {101, 0}, {1, UINT64_MAX}}) {
    EXPECT_ERROR(pool->Slice(offset, size), Code::kBadData, "pool of 100");
    EXPECT_ERROR(Pool::Import(Duplicate(*pool), offset, size, Access::kRead), Code::kBadData,
                 "holds 100");
  }
}

TEST(Pool, HoldsItsChargeUntilItIsDestroyed) {
  const auto account = std::make_shared<MemoryAccount>("the quota", 100);
  ASSERT_ASSIGN(auto pool, Pool::Create("test", 60, account));
  bool told = false;
  pool->OnDestruction([&] { told = true; });
  EXPECT_ERROR(Pool::Create("test", 60, account), Code::kResourceExhaustedTransient, "the quota");
  EXPECT_ERROR(Pool::Create("test", 101, account), Code::kResourceExhaustedPersistent, "the quota");
  pool.reset();
  EXPECT_TRUE(told);
  EXPECT_EQ(account->used_bytes(), 0U);
}

TEST(Pool, FreezesLargeConstantsOnceEach) {
  const std::vector<int32_t> values(kMaxInlineConstantBytes / sizeof(int32_t) + 1, 7);
  GraphBuilder builder;
  builder.Int32(1);
  builder.Add(Operand(builder.operand(builder.Int32Vector(values))));
  builder.Int32Vector(values);
  Graph graph = builder.Build();
  ASSERT_OK(FreezeConstants(graph));
  const std::vector<Operand>& operands = graph.main().operands;
  EXPECT_EQ(operands[0].value.pool(), nullptr);
  EXPECT_EQ(operands[1].value.data(), operands[2].value.data());
  const Bytes& last = operands[3].value;
  EXPECT_TRUE(std::ranges::equal(last.as<int32_t>(), values));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(last.data()) % kTensorAlignment, 0U);
  ASSERT_NE(last.pool(), nullptr);
  EXPECT_TRUE(last.pool()->frozen());
  EXPECT_EQ(pwrite(last.pool()->fd(), "x", 1, 0), -1);
}

TEST(Buffer, IsAlignedAndChargedToEveryEnclosingAccount) {
  const auto outer = std::make_shared<MemoryAccount>("the outer limit", 100);
  const auto inner = std::make_shared<MemoryAccount>("the inner limit", 1000, outer);
  ASSERT_ASSIGN(Buffer buffer, Buffer::Allocate(70, inner, "a test"));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(buffer.data()) % kTensorAlignment, 0U);
  EXPECT_ERROR(Buffer::Allocate(70, inner, "a test"), Code::kResourceExhaustedTransient, "outer");
  EXPECT_EQ(inner->used_bytes(), 70U);
  buffer = Buffer();
  EXPECT_EQ(outer->used_bytes(), 0U);
}

}  // namespace
}  // namespace nnd
