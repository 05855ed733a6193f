#include "client_lib/onnxruntime/claims.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "client_lib/importers/onnx/lowering.h"
#include "core/base/errors.h"
#include "core/ops/validate.h"
#include "nnd/device_list.h"
#include "nnd/model.h"

namespace nnd::provider {
namespace {

class Claimer {
 public:
  Claimer(const HostGraph& graph, std::span<const std::string> devices)
      : graph_(graph), nodes_(graph.nodes()), devices_(devices) {}

  Result<Claims> Choose() {
    std::vector<size_t> all(nodes_.size());
    std::iota(all.begin(), all.end(), 0);
    NND_ASSIGN(const std::string whole, Objection(all));
    if (whole.empty()) return Claims{{all}};
    std::vector<bool> supported;
    for (const size_t& index : all) {
      NND_ASSIGN(const std::string objection, Objection({&index, 1}));
      supported.push_back(objection.empty());
      if (!objection.empty()) Refuse(index, objection);
    }
    const std::vector<size_t> turns = Turns(supported);
    std::map<size_t, std::vector<size_t>> groups;
    for (const size_t index : all) {
      if (supported[index]) groups[turns[index]].push_back(index);
    }
    for (const auto& [turn, members] : groups) NND_TRY(Claim(members));
    return std::move(claims_);
  }

 private:
  /// nnd and the host take turns, nnd the even ones. A node runs in the first turn that it can.
  std::vector<size_t> Turns(const std::vector<bool>& supported) const {
    std::vector<size_t> turns(nodes_.size());
    std::vector<bool> varies(nodes_.size());
    std::set<std::string_view> fixed;
    for (size_t index = 0; index < nodes_.size(); ++index) {
      if ((turns[index] % 2 == 0) != supported[index]) ++turns[index];
      varies[index] = !supported[index] || std::ranges::any_of(nodes_[index].reads, [&](auto name) {
        return !graph_.is_constant(name) && !fixed.contains(name);
      });
      for (const std::string_view name : nodes_[index].definition.outputs) {
        if (!varies[index]) fixed.insert(name);
        for (const size_t reader : graph_.readers(name)) {
          turns[reader] = std::max(turns[reader], turns[index]);
        }
      }
    }
    // What only prepares weights goes with their first reader instead, where it is folded away.
    for (size_t index = nodes_.size(); index-- > 0;) {
      size_t needed = SIZE_MAX;
      for (const std::string_view name : nodes_[index].definition.outputs) {
        for (const size_t reader : graph_.readers(name)) needed = std::min(needed, turns[reader]);
      }
      if (!varies[index] && needed != SIZE_MAX) turns[index] = needed - needed % 2;
    }
    return turns;
  }

  /// Nodes that pass alone may fail together, so a group is halved until its parts pass.
  Status Claim(std::span<const size_t> members) {
    NND_ASSIGN(const std::string objection, Objection(members));
    if (objection.empty()) {
      claims_.partitions.emplace_back(members.begin(), members.end());
    } else if (members.size() == 1) {
      Refuse(members[0], objection);
    } else {
      NND_TRY(Claim(members.first(members.size() / 2)));
      NND_TRY(Claim(members.subspan(members.size() / 2)));
    }
    return {};
  }

  void Refuse(size_t index, const std::string& objection) {
    const onnx::NodeDef& node = nodes_[index].definition;
    claims_.refusals.push_back(fmt::format("{} node '{}': {}", node.op_type, node.name, objection));
  }

  /// Empty if there is none.
  Result<std::string> Objection(std::span<const size_t> members) {
    for (const size_t index : members) {
      if (!nodes_[index].usable.ok()) return std::string(nodes_[index].usable.message());
    }
    auto imported = onnx::LowerModel(graph_.Extract(members, graph_.OutputsOf(members)));
    if (!imported.ok()) return std::string(imported.status().message());
    if (!imported->unsupported.empty()) {
      return fmt::format("unsupported: {}", fmt::join(imported->unsupported, ", "));
    }
    std::vector<std::string> devices(devices_.begin(), devices_.end());
    if (!imported->custom_operations.empty()) {
      // The CPU devices take every standard operation, but one of these needs a driver that wants
      // it.
      const std::vector<DeviceStatus>& ready = ReadyDevices();
      for (const auto& custom : imported->custom_operations) {
        const auto offers = [&](const DeviceStatus& device) {
          return std::ranges::count(device.info.extensions, custom.second, &Extension::name) != 0;
        };
        if (std::ranges::none_of(ready, offers)) {
          return fmt::format("unsupported: {} (no device has the extension {})", custom.first,
                             custom.second);
        }
      }
      for (const DeviceStatus& device : ready) {
        if (devices_.empty()) devices.push_back(device.info.name);
      }
    }
    if (devices.empty()) return std::string(ValidateGraph(imported->graph).status().message());
    const Result<Model> model = Model::Create(std::move(imported->graph));
    if (!model.ok()) return std::string(model.status().message());
    NND_ASSIGN(const std::vector<Support> answers, model->GetSupportedOperations(devices));
    const auto refused = std::ranges::find(answers, false, &Support::supported);
    if (refused == answers.end()) return "";
    return fmt::format("no {}device supports it. {}", devices_.empty() ? "" : "named ",
                       refused->reason);
  }

  /// None if there is no daemon to ask.
  const std::vector<DeviceStatus>& ReadyDevices() {
    if (!ready_) {
      Result<std::vector<DeviceStatus>> listed = ListDevices();
      ready_ = listed.ok() ? *std::move(listed) : std::vector<DeviceStatus>();
      std::erase_if(*ready_, [](const DeviceStatus& device) { return !device.ready(); });
    }
    return *ready_;
  }

  const HostGraph& graph_;
  const std::vector<HostNode>& nodes_;
  std::span<const std::string> devices_;
  std::optional<std::vector<DeviceStatus>> ready_;
  Claims claims_;
};

}  // namespace

Result<Claims> ChooseClaims(const HostGraph& graph, std::span<const std::string> devices) {
  return Claimer(graph, devices).Choose();
}

}  // namespace nnd::provider
