#include "client_lib/importers/onnx/external_data.h"

#include <climits>
#include <cstdlib>

#include "client_lib/files/mapped_file.h"
#include "core/base/errors.h"

namespace nnd::onnx {
namespace {

Result<std::string> RealPath(const std::string& path) {
  char resolved[PATH_MAX];
  if (realpath(path.c_str(), resolved) == nullptr) return SystemError(Code::kBadData, path);
  return std::string(resolved);
}

/// Ends with a slash, or is empty.
std::string FolderOf(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

Status Outside(std::string_view location) {
  return BadData("the external data '{}' is outside the model's folder", location);
}

Status RequireDownward(std::string_view location) {
  const bool leaves =
      location.starts_with('/') || fmt::format("/{}/", location).find("/../") != std::string::npos;
  return leaves ? Outside(location) : Status();
}

}  // namespace

Result<Bytes> ExternalData::ReadAll(std::string_view location) {
  NND_TRY(RequireDownward(location));
  if (model_path_.empty()) {
    return BadData("its data is in the file '{}', so load the model from its path", location);
  }
  const std::string folder = FolderOf(model_path_);
  NND_ASSIGN(const std::string path, RealPath(folder + std::string(location)));
  NND_ASSIGN(const std::string root, RealPath(folder + "."));
  NND_ASSIGN(const std::string model, RealPath(model_path_));
  if (!path.starts_with(root + '/') && !path.starts_with(FolderOf(model))) return Outside(location);
  auto found = files_.find(path);
  if (found == files_.end()) {
    NND_ASSIGN(Bytes mapped, MapFile(path, access_));
    found = files_.emplace(path, std::move(mapped)).first;
  }
  return found->second;
}

Result<Bytes> ExternalData::Read(std::string_view location, uint64_t offset, uint64_t size_bytes) {
  NND_TRY(RequireDownward(location));
  if (size_bytes == 0) return Bytes();
  NND_ASSIGN(const Bytes file, ReadAll(location));
  if (offset > file.size() || size_bytes > file.size() - offset) {
    return BadData("it needs {} bytes from offset {} of '{}', which has {}", size_bytes, offset,
                   location, file.size());
  }
  return Bytes(file.view().subspan(offset, size_bytes), std::make_shared<const Bytes>(file));
}

}  // namespace nnd::onnx
