#include "daemon/calibration/figures_file.h"

#include <filesystem>
#include <fstream>

#include "core/base/log/log.h"

namespace nnd::daemon {

void SaveFigures(const std::string& path, const std::string& text) {
  if (path.empty()) return;
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), error);
  const std::string draft = path + ".new";
  std::ofstream file(draft);
  file << text;
  file.close();
  if (file) std::filesystem::rename(draft, path, error);
  if (!file || error) Log(LogLevel::kWarning, "cannot save what was measured in {}", path);
}

}  // namespace nnd::daemon
