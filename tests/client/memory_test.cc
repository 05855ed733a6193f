#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "tests/support/client_fixture.h"

namespace nnd {
namespace {

class MemoryTest : public ClientTest {
 protected:
  bool DaemonMaps(std::string_view name) {
    std::stringstream maps;
    maps << std::ifstream("/proc/" + std::to_string(daemon_.process().pid()) + "/maps").rdbuf();
    return maps.str().find(name) != std::string::npos;
  }

  static Result<Memory> ForRoles(const std::vector<MemoryRole>& roles) {
    MemoryDesc desc;
    for (const MemoryRole& role : roles) NND_TRY(desc.AddRole(role));
    return Memory::FromDesc(desc);
  }
};

TEST_F(MemoryTest, OnlyMemoryThatCannotShrinkReachesTheDaemon) {
  const struct {
    const char* name;
    unsigned flags;
    off_t offset;
    bool in_place;
  } cases[] = {{"sealable", MFD_ALLOW_SEALING, 4100, true},
               {"misaligned", MFD_ALLOW_SEALING, 4101, false},
               {"shrinkable", 0, 4100, false}};
  for (const auto& [name, flags, offset, in_place] : cases) {
    SCOPED_TRACE(name);
    const UniqueFd fd(memfd_create(name, flags | MFD_CLOEXEC));
    const std::array<Four, 2> contents = {Four{1, 2, 3, 4}};
    ASSERT_EQ(pwrite(fd.get(), &contents, sizeof contents, offset), sizeof contents);
    {
      ASSERT_ASSIGN(const Memory memory, Memory::FromFd(fd.get(), offset, sizeof contents));
      Execution execution(sum());
      for (const size_t index : {0, 1}) ASSERT_OK(execution.SetInput(index, {memory, 0, 16}));
      ASSERT_OK(execution.SetOutput(0, {memory, 16, 16}));
      ASSERT_OK(execution.Compute());
      EXPECT_EQ(DaemonMaps(name), in_place);
    }
    Four output = {};
    ASSERT_EQ(pread(fd.get(), &output, sizeof output, offset + 16), sizeof output);
    EXPECT_EQ(output, kDoubled);
    EXPECT_TRUE(WaitUntil([&] { return !DaemonMaps(name); }));
  }
}

TEST_F(MemoryTest, UnfitDescriptorsAndRegionsAreRefused) {
  const UniqueFd fd(memfd_create("short", MFD_CLOEXEC));
  ASSERT_EQ(ftruncate(fd.get(), 64), 0);
  const UniqueFd folder(open("/", O_RDONLY | O_CLOEXEC));
  EXPECT_ERROR(Memory::FromFd(-1, 0, 16), Code::kBadData, "not an open descriptor");
  EXPECT_ERROR(Memory::FromFd(fd.get(), 60, 16), Code::kBadData, "a file of 64");
  EXPECT_ERROR(Memory::FromFd(folder.get(), 0, 16), Code::kUnmappable, "cannot map");

  ASSERT_ASSIGN(const Memory memory, Memory::FromFd(fd.get(), 0, 64, Protection::kReadOnly));
  Execution execution(sum());
  EXPECT_ERROR(execution.SetInput(0, {memory, UINT64_MAX - 7, 16}), Code::kBadData, "do not fit");
  EXPECT_ERROR(execution.SetOutput(0, {memory, 0, 16}), Code::kBadData, "read-only");
  ASSERT_ASSIGN(const Memory longer, Memory::Allocate(128));
  EXPECT_ERROR(longer.CopyTo(memory), Code::kBadData, "read-only");
  EXPECT_ERROR(memory.CopyTo(longer), Code::kBadData, "64 bytes");
}

TEST_F(MemoryTest, RolesMustAgree) {
  ASSERT_ASSIGN(const auto longer, CompileGraph(SumGraph({8}, {8})));
  ASSERT_ASSIGN(const auto any, CompileGraph(SumGraph({kUnknownDim}, {kUnknownDim})));
  EXPECT_ERROR(ForRoles({}), Code::kBadData, "no role");
  EXPECT_ERROR(ForRoles({{sum(), false, 1}}), Code::kBadData, "no output 1");
  EXPECT_ERROR(ForRoles({{sum(), true, 0, 0}}), Code::kBadData, "frequency");
  EXPECT_ERROR(ForRoles({{sum()}, {sum()}}), Code::kBadData, "already");
  EXPECT_ERROR(ForRoles({{sum()}, {longer}}), Code::kBadData, "contradicts");
  EXPECT_ERROR(ForRoles({{any}}), Code::kOpFailed, "known shape");
  EXPECT_OK(ForRoles({{any}, {sum()}}));
}

TEST_F(MemoryTest, DeviceMemoryIsReadableFromASuccessfulWriteToAFailedOne) {
  ASSERT_ASSIGN(const Memory device, ForRoles({{sum(), true, 0}, {sum(), false, 0}}));
  ASSERT_ASSIGN(const Memory other, ForRoles({{sum(), true, 1}}));
  ASSERT_ASSIGN(const Memory host, Memory::Allocate(sizeof(Four)));
  Bound writer(sum());
  Bound reader(sum());
  ASSERT_OK(writer.execution.SetOutput(0, MemoryRegion::Whole(device)));
  ASSERT_OK(reader.execution.SetInput(0, MemoryRegion::Whole(device)));
  EXPECT_ERROR(reader.execution.SetInput(1, MemoryRegion::Whole(device)), Code::kBadData, "role");
  EXPECT_ERROR(reader.execution.SetInput(0, {device, 0, 16}), Code::kBadData, "length 0");
  EXPECT_ERROR(reader.execution.Start(), Code::kOpFailed, "unwritten");
  EXPECT_ERROR(device.CopyTo(host), Code::kBadData, "unwritten");

  ASSERT_ASSIGN(const Event written, writer.execution.Start());
  ASSERT_ASSIGN(const Event read, reader.execution.StartAfter({&written, 1}));
  ASSERT_OK(read.Wait());
  EXPECT_EQ(reader.output, (Four{3, 6, 9, 12}));
  ASSERT_OK(device.CopyTo(other));
  ASSERT_OK(other.CopyTo(host));
  EXPECT_TRUE(std::ranges::equal(host.as<float>(), kDoubled));

  writer.execution.options().timeout_ns = 1;
  EXPECT_FALSE(writer.execution.Compute().ok());
  EXPECT_ERROR(reader.execution.Compute(), Code::kOpFailed, "unwritten");
  ASSERT_OK(host.CopyTo(device));
  EXPECT_OK(reader.execution.Compute());
  EXPECT_ERROR(Memory::Allocate(8)->CopyTo(device), Code::kBadData, "8 bytes");
  EXPECT_ERROR(reader.execution.Compute(), Code::kOpFailed, "unwritten");
}

}  // namespace
}  // namespace nnd
