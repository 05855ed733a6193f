#include "daemon/calibration/winner_store.h"

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <sstream>

#include "daemon/calibration/figures_file.h"

namespace nnd::daemon {
namespace {

// The file is this line, then a line for each winner: its key, its quoted favourite, and its time.
constexpr std::string_view kWinnersHeader = "nnd winners 1";

}  // namespace

WinnerStore::WinnerStore(const std::string& directory)
    : path_(directory.empty() ? "" : directory + "/winners") {
  std::ifstream file(path_);
  std::string line;
  if (!std::getline(file, line) || line != kWinnersHeader) return;
  Entry entry;
  while (entries_.size() < kMaxWinners &&
         file >> entry.key >> std::quoted(entry.winner.favourite) >> entry.winner.doubt_ns &&
         file.get() == '\n') {
    entries_.push_back(entry);
  }
}

std::optional<Winner> WinnerStore::Find(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find(entries_, key, &Entry::key);
  return found == entries_.end() ? std::nullopt : std::optional(found->winner);
}

void WinnerStore::Put(const std::string& key, Winner winner) {
  const std::scoped_lock lock(mutex_);
  entries_.remove_if([&](const Entry& entry) { return entry.key == key; });
  if (entries_.size() == kMaxWinners) entries_.pop_front();
  entries_.push_back({key, std::move(winner)});
  std::ostringstream text;
  text << kWinnersHeader << '\n';
  for (const Entry& entry : entries_) {
    text << entry.key << ' ' << std::quoted(entry.winner.favourite) << ' ' << entry.winner.doubt_ns
         << '\n';
  }
  SaveFigures(path_, text.str());
}

}  // namespace nnd::daemon
