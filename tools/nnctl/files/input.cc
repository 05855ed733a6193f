#include "tools/nnctl/files/input.h"

#include <random>

#include "client_lib/files/mapped_file.h"
#include "core/base/errors.h"
#include "tools/nnctl/files/npy.h"
#include "tools/nnctl/files/sound.h"

namespace nnd::nnctl {
namespace {

constexpr int64_t kMaxMadeUpElements = int64_t{1} << 28;

Result<Array> Decode(const std::string& path, const Bytes& file, const Port& port,
                     const PictureOptions& options, std::vector<std::string>& notes) {
  if (IsImage(file.view())) return DecodeImage(file.view(), port, options);
  if (IsWav(file.view())) return ReadWav(path, port, notes);
  if (!IsNpy(file.view())) return BadData("it is not a .npy, PNG, JPEG, BMP or WAV file");
  NND_ASSIGN(Array array, ParseNpy(file));
  if (array.type != port.type || !array.shape.CompatibleWith(port.shape)) {
    return BadData("found {}, expected {} for input '{}'", Describe(array.type, array.shape),
                   Describe(port.type, port.shape), port.name);
  }
  return array;
}

}  // namespace

Result<Array> ReadInputFile(const std::string& path, const Port& port,
                            const PictureOptions& options, std::vector<std::string>& notes) {
  NND_ASSIGN(const Bytes file, MapFile(path));
  Result<Array> array = Decode(path, file, port, options, notes);
  if (!array.ok()) return array.status().Within(path);
  return array;
}

Result<Array> MakeUpInput(const Port& port) {
  Shape shape = port.shape;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == kUnknownDim) shape[axis] = 1;
  }
  if (!shape.has_rank() || shape.elements() > kMaxMadeUpElements) {
    return BadData("input '{}' is {}, which cannot be made up; give a file for each input",
                   port.name, Describe(port.type, port.shape));
  }
  double low = 0;
  double range = Kind(port.type) == 'f' ? 1 : 0;
  if (port.type == ElementType::kUint8 || port.type == ElementType::kInt8) range = UINT8_MAX;
  if (port.type == ElementType::kInt8) low = INT8_MIN;
  std::minstd_rand random;
  std::vector<double> values(shape.elements());
  for (double& value : values) value = low + range * random() / std::minstd_rand::max();
  return MakeArray(port.type, shape, values);
}

}  // namespace nnd::nnctl
