// Between Code and gRPC's status codes, which are given by number so that callers need no gRPC.
#pragma once

#include <string_view>
#include <utility>

#include "nnd/status.h"

namespace nnd::ipc {

/// With kDeadObject, this exact message tells a caller that the server does not know its session.
inline constexpr std::string_view kTokenRefused =
    "the token is not that of an open session of this user";

/// Where several codes share a number, the first is what that number means alone.
inline constexpr std::pair<Code, int> kGrpcCodes[] = {
    {Code::kOk, 0},
    {Code::kCancelled, 1},
    {Code::kBadData, 3},
    {Code::kUnexpectedNull, 3},
    {Code::kUnmappable, 3},
    {Code::kMissedDeadlineTransient, 4},
    {Code::kMissedDeadlinePersistent, 4},
    {Code::kPermissionDenied, 7},
    {Code::kResourceExhaustedTransient, 8},
    {Code::kResourceExhaustedPersistent, 8},
    {Code::kOutOfMemory, 8},
    {Code::kBadState, 9},
    {Code::kOutputInsufficientSize, 11},
    {Code::kUnsupported, 12},
    {Code::kDeadObject, 14},
    {Code::kUnavailableDevice, 14},
};

constexpr int ToGrpcCode(Code code) {
  for (const auto& [ours, theirs] : kGrpcCodes) {
    if (ours == code) return theirs;
  }
  return 13;  // INTERNAL
}

constexpr Code FromGrpcCode(int code) {
  for (const auto& [ours, theirs] : kGrpcCodes) {
    if (theirs == code) return ours;
  }
  return Code::kOpFailed;
}

/// A status from a peer's code, which may be any number.
inline Status PeerStatus(Code code, std::string message) {
  // Whoever reads a reply has not cancelled the call, so the peer has, on its way out.
  if (code == Code::kCancelled) return {Code::kDeadObject, "the peer stopped during the call"};
  return {Name(code).empty() || code == Code::kIncomplete ? Code::kOpFailed : code,
          std::move(message)};
}

}  // namespace nnd::ipc
