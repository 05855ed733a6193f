#include "core/memory/frozen_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <string>

#include "tests/support/expect.h"

namespace nnd {
namespace {

constexpr int kAllSeals = F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW;

UniqueFd FileHolding(const std::string& text, int seals = kAllSeals) {
  UniqueFd file(memfd_create("frozen", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  EXPECT_EQ(write(file.get(), text.data(), text.size()), std::ssize(text));
  EXPECT_EQ(fcntl(file.get(), F_ADD_SEALS, seals), 0);
  return file;
}

ino_t InodeAt(int fd) {
  struct stat file{};
  EXPECT_EQ(fstat(fd, &file), 0);
  return file.st_ino;
}

TEST(FrozenFileTest, APoolMovesOnlyOntoAnExactCopyThatCannotChange) {
  const std::string text(100'000, 'w');
  ASSERT_ASSIGN(const auto pool, Pool::Import(FileHolding(text), 0, text.size(), Access::kRead));
  const ino_t own = InodeAt(pool->fd());
  const std::pair<std::string, int> unfit[] = {
      {text.substr(1) + "x", kAllSeals}, {text.substr(1), kAllSeals},
      {text + "w", kAllSeals},           {text, kAllSeals & ~F_SEAL_WRITE},
      {text, kAllSeals & ~F_SEAL_GROW},  {text, kAllSeals & ~F_SEAL_SHRINK}};
  for (const auto& [contents, seals] : unfit) {
    EXPECT_FALSE(MoveOntoEqualFile(*pool, FileHolding(contents, seals)).ok());
    EXPECT_EQ(InodeAt(pool->fd()), own);
  }
  UniqueFd copy = FileHolding(text);
  const ino_t other = InodeAt(copy.get());
  EXPECT_OK(MoveOntoEqualFile(*pool, std::move(copy)));
  EXPECT_EQ(InodeAt(pool->fd()), other);
  EXPECT_EQ(fcntl(pool->fd(), F_GETFD), FD_CLOEXEC);
  EXPECT_EQ(std::string(reinterpret_cast<const char*>(pool->data()), pool->size()), text);
}

}  // namespace
}  // namespace nnd
