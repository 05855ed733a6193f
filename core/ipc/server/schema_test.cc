// Pins the hand-listed messages of core/ipc/messages to the .proto files.
#include <google/protobuf/descriptor.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "core/ipc/messages/admin.h"
#include "core/ipc/messages/diagnostics.h"
#include "core/ipc/messages/driver.h"
#include "core/ipc/messages/runtime.h"
#include "core/ipc/messages/session.h"

namespace nnd::ipc {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::DescriptorPool;
using Field = google::protobuf::FieldDescriptor;

template <Message T>
void ExpectSameMessage(const Descriptor* descriptor);

template <typename T>
void ExpectSameType(const Field& field, const T*) {
  std::set<Field::Type> allowed;
  if constexpr (Message<T>) {
    ExpectSameMessage<T>(field.message_type());
    return;
  } else if constexpr (std::same_as<T, Shape> || std::same_as<T, Bytes>) {
    ASSERT_NE(field.message_type(), nullptr);
    EXPECT_EQ(field.message_type()->name(), (std::same_as<T, Shape> ? "Shape" : "Constant"));
    return;
  } else if constexpr (std::same_as<T, std::string>) {
    allowed = {Field::TYPE_STRING, Field::TYPE_BYTES};
  } else if constexpr (std::same_as<T, float>) {
    allowed = {Field::TYPE_FLOAT};
  } else if constexpr (std::same_as<T, bool>) {
    allowed = {Field::TYPE_BOOL};
  } else if constexpr (std::is_enum_v<T>) {
    allowed = {Field::TYPE_ENUM, Field::TYPE_INT32, Field::TYPE_UINT32};
  } else if constexpr (sizeof(T) == 8) {
    allowed = {std::is_signed_v<T> ? Field::TYPE_INT64 : Field::TYPE_UINT64};
  } else {
    allowed = {std::is_signed_v<T> ? Field::TYPE_INT32 : Field::TYPE_UINT32};
  }
  EXPECT_TRUE(allowed.contains(field.type())) << field.type_name();
}

template <typename T>
void ExpectSameField(const Field& field, const T& value) {
  EXPECT_FALSE(field.is_repeated());
  ExpectSameType(field, &value);
}
template <typename T>
void ExpectSameField(const Field& field, const std::optional<T>&) {
  ExpectSameField(field, T{});
}
template <typename T>
void ExpectSameField(const Field& field, const std::vector<T>& values) {
  EXPECT_TRUE(field.is_repeated());
  ExpectSameType(field, values.data());
}

template <Message T>
void ExpectSameMessage(const Descriptor* descriptor) {
  ASSERT_NE(descriptor, nullptr);
  SCOPED_TRACE(descriptor->full_name());
  const T message{};
  int count = 0;
  Schema<T>::Fields(message, [&](codec::Tag tag, const char* name, const auto& value) {
    SCOPED_TRACE(name);
    ++count;
    const Field* field = descriptor->FindFieldByNumber(static_cast<int>(tag));
    ASSERT_NE(field, nullptr);
    EXPECT_EQ(field->name(), name);
    ExpectSameField(*field, value);
  });
  EXPECT_EQ(count, descriptor->field_count());
}

/// Returns the method's full name.
template <typename Request, typename Reply>
std::string ExpectSameMethod(Method<Request, Reply> method) {
  std::string name = method.path + 1;
  std::ranges::replace(name, '/', '.');
  const auto* descriptor = DescriptorPool::generated_pool()->FindMethodByName(name);
  EXPECT_NE(descriptor, nullptr) << name;
  if (descriptor == nullptr) return name;
  ExpectSameMessage<Request>(descriptor->input_type());
  ExpectSameMessage<Reply>(descriptor->output_type());
  return name;
}

TEST(SchemaTest, EveryMethodMatchesItsProtoFile) {
  const auto check = [](auto... methods) { return std::set{ExpectSameMethod(methods)...}; };
  const std::set<std::string> checked =
      check(kExecute, kAllocate, kCopy, kGetSupportedOperations, kCompile, kWaitForDevice,
            kCalibrate, kExplain, kStartProfile, kStopProfile, kDescribe, kWaitUntilReady,
            kDriverSupport, kPrepare, kPrepareFromCache, kGetStatus, kListDevices, kListSessions,
            kListCompilations, kListEvents, kSetLogLevel, kTrace);
  for (const std::string name : {"Session", "Runtime", "Driver", "Admin"}) {
    const auto* service = DescriptorPool::generated_pool()->FindServiceByName("nnd.v1." + name);
    ASSERT_NE(service, nullptr) << name;
    for (int i = 0; i < service->method_count(); ++i) {
      EXPECT_TRUE(checked.contains(service->method(i)->full_name()))
          << service->method(i)->full_name() << " is not checked above";
    }
  }
}

TEST(SchemaTest, ThePacketsOfTheSessionSocketMatchToo) {
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  ExpectSameMessage<SessionRequest>(pool.FindMessageTypeByName("nnd.v1.SessionRequest"));
  ExpectSameMessage<SessionReply>(pool.FindMessageTypeByName("nnd.v1.SessionReply"));
}

}  // namespace
}  // namespace nnd::ipc
