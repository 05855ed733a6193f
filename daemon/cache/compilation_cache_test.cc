#include "daemon/cache/compilation_cache.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "core/base/errors.h"
#include "cpu_backend/reference/reference_device.h"
#include "nnd/op_type.h"
#include "nnd/unique_fd.h"
#include "tests/support/expect.h"

namespace nnd::daemon {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kNobody = 65534;

/// Writes `payload` to its last cache file, and expects to find it there again.
class CachingDevice final : public Device {
 public:
  DeviceInfo Describe() const override { return info; }
  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    return reference_->GetSupportedOperations(graph);
  }
  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& options) override {
    if (!options.cache.empty()) {
      EXPECT_EQ(write(options.cache.data.back(), payload.data(), payload.size()), payload.size());
    }
    return reference_->Prepare(graph, options);
  }
  Result<std::shared_ptr<PreparedModel>> PrepareFromCache(std::shared_ptr<const Graph> graph,
                                                          const PrepareOptions& options) override {
    if (refuses_cache) return OpFailed("no");
    std::string found(payload.size() + 1, 0);
    found.resize(read(options.cache.data.back(), found.data(), found.size()));
    EXPECT_EQ(found, payload);
    return reference_->Prepare(graph, options);
  }

  DeviceInfo info{.name = "npu", .version = "1", .model_cache_files = 1, .data_cache_files = 2};
  std::string payload = std::string(3000, 'p');
  bool refuses_cache = false;

 private:
  std::shared_ptr<Device> reference_ = CreateReferenceDevice();
};

class CompilationCacheTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "nnd-cache-XXXXXX";
    root_ = mkdtemp(name.data());
    fs::create_directory(root_ / "client");
    client_fd_.Reset(open((root_ / "client").c_str(), O_RDONLY | O_DIRECTORY));
    client_.directory = client_fd_.get();
    Restart();
  }
  void TearDown() override { fs::remove_all(root_); }

  void Restart(uint64_t max_bytes = 1 << 20) {
    cache_ = std::make_unique<CompilationCache>(root_ / "own", max_bytes);
  }

  bool Hits(float constant, const UserCache* user_cache = nullptr) {
    const auto graph = std::make_shared<Graph>(SingleOperation(
        OpType::kFloor, {Floats({1}, {constant})}, {OutputOf(OperandType::kTensorFloat32)}));
    const auto prepared = cache_->Prepare(device_, graph, options_, user_cache);
    EXPECT_OK(prepared);
    return prepared.ok() && prepared->hit;
  }

  std::vector<fs::path> Entries(const char* folder) const {
    std::vector<fs::path> paths;
    for (const auto& entry : fs::recursive_directory_iterator(root_ / folder)) {
      if (entry.path().has_extension()) paths.push_back(entry.path());
    }
    return paths;
  }

  fs::path root_;
  UniqueFd client_fd_;
  UserCache client_;
  CachingDevice device_;
  PrepareOptions options_{.uid = getuid()};
  std::unique_ptr<CompilationCache> cache_;
};

TEST_F(CompilationCacheTest, SurvivesRestartsAndMissesWhenAnyPartOfTheKeyChanges) {
  EXPECT_FALSE(Hits(1));
  Restart();
  EXPECT_TRUE(Hits(1));
  EXPECT_FALSE(Hits(2));
  const std::function<void()> changes[] = {
      [&] { device_.info.version = "2"; },
      [&] { device_.info.name = "gpu"; },
      [&] { ++options_.uid; },
      [&] { options_.preference = Preference::kLowPower; },
      [&] { options_.priority = Priority::kHigh; },
      [&] { options_.attributes.push_back({"com.example", 1, "x"}); },
  };
  for (const auto& change : changes) {
    change();
    EXPECT_FALSE(Hits(1));
    EXPECT_TRUE(Hits(1));
  }
}

TEST_F(CompilationCacheTest, DamageIsAMissAndIsRepaired) {
  Hits(1);
  const fs::path entry = Entries("own").at(0);
  for (const int offset : {0, 12, 32, 600, 2000}) {
    std::fstream(entry).seekp(offset).put('\x7f').put('\x7e').put('\x7d');
    EXPECT_FALSE(Hits(1)) << offset;
    EXPECT_TRUE(Hits(1)) << offset;
  }
  fs::resize_file(entry, 1000);
  EXPECT_FALSE(Hits(1));
  device_.refuses_cache = true;
  EXPECT_FALSE(Hits(1));
}

TEST_F(CompilationCacheTest, EvictsFromTheUserWhoHoldsTheMost) {
  Restart(8 * 4096);
  Hits(0);
  ++options_.uid;
  for (int constant = 0; constant < 30; ++constant) Hits(static_cast<float>(constant));
  EXPECT_LE(Entries("own").size(), 8);
  EXPECT_FALSE(Hits(0));
  --options_.uid;
  EXPECT_TRUE(Hits(0));
  device_.payload.resize(9 * 4096);
  Hits(-1);
  EXPECT_FALSE(Hits(-1));
}

TEST_F(CompilationCacheTest, ATokenKeepsEntriesInTheClientsDirectory) {
  EXPECT_FALSE(Hits(1, &client_));
  Restart();
  EXPECT_TRUE(Hits(1, &client_));
  EXPECT_FALSE(Hits(2, &client_)) << "steps may differ only in their constants";
  client_.token[31] = 1;
  EXPECT_FALSE(Hits(1, &client_));
  EXPECT_EQ(Entries("client").size(), 3);
  EXPECT_TRUE(Entries("own").empty());
}

TEST_F(CompilationCacheTest, AcceptsOnlyItsOwnRegularFilesFromAClient) {
  Hits(1, &client_);
  const fs::path entry = Entries("client").at(0);
  fs::rename(entry, root_ / "elsewhere");
  fs::create_symlink(root_ / "elsewhere", entry);
  EXPECT_FALSE(Hits(1, &client_));
  fs::remove(entry);
  ASSERT_EQ(mkfifo(entry.c_str(), 0600), 0);
  EXPECT_FALSE(Hits(1, &client_));
  EXPECT_TRUE(Hits(1, &client_));
}

TEST_F(CompilationCacheTest, AClientsEntryNeedsTheSecretIfOthersCouldHaveWrittenIt) {
  for (const bool shared : {false, true}) {
    ASSERT_EQ(fchmod(client_.directory, shared ? 0777 : 0755), 0);
    EXPECT_FALSE(Hits(1, &client_));
    EXPECT_TRUE(Hits(1, &client_));
    fs::remove_all(root_ / "own");
    Restart();
    EXPECT_EQ(Hits(1, &client_), !shared);
  }
}

TEST_F(CompilationCacheTest, AFullDiskFailsNoCompilationAndLeavesNoFile) {
  // There is room for what the device writes, but not for the entry, which adds a header.
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit full{device_.payload.size(), before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &full), 0);
  const bool hits[] = {Hits(1), Hits(1), Hits(1, &client_), Hits(1, &client_)};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &before), 0);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(std::ranges::count(hits, true), 0);
  EXPECT_EQ(Entries("own").size() + Entries("client").size(), 0);
  EXPECT_FALSE(Hits(1));
  EXPECT_TRUE(Hits(1));
}

TEST_F(CompilationCacheTest, AReadOnlyDirectoryStillGivesItsEntries) {
  // Root could write whatever the permissions say.
  const uid_t before = geteuid();
  options_.uid = before == 0 ? kNobody : before;
  Hits(1);
  for (const auto& entry : fs::recursive_directory_iterator(root_)) {
    ASSERT_EQ(chmod(entry.path().c_str(), 0555), 0);
  }
  ASSERT_EQ(chmod(root_.c_str(), 0755), 0);
  ASSERT_EQ(seteuid(options_.uid), 0);
  Restart();
  EXPECT_TRUE(Hits(1));
  EXPECT_FALSE(Hits(2));
  EXPECT_FALSE(Hits(2));
  ASSERT_EQ(seteuid(before), 0);
  for (const auto& entry : fs::recursive_directory_iterator(root_)) {
    ASSERT_EQ(chmod(entry.path().c_str(), 0755), 0);
  }
}

TEST_F(CompilationCacheTest, UsesItsOwnDirectoryInPlaceOfAnotherUsers) {
  ++options_.uid;
  Hits(1, &client_);
  EXPECT_TRUE(Hits(1, &client_));
  EXPECT_TRUE(Entries("client").empty());
}

TEST_F(CompilationCacheTest, AnUnusableDirectoryFailsNoCompilation) {
  std::ofstream(root_ / "file").put('x');
  cache_ = std::make_unique<CompilationCache>(root_ / "file" / "cache", 1 << 20);
  fs::remove(root_ / "client");
  for (int round = 0; round < 2; ++round) {
    EXPECT_FALSE(Hits(1));
    EXPECT_FALSE(Hits(1, &client_));
  }
}

}  // namespace
}  // namespace nnd::daemon
