#include <nlohmann/json.hpp>

#include <cstdio>

#include "tools/nnctl/report.h"

namespace nnd::nnctl {

struct Json::Value {
  nlohmann::ordered_json json;
};

Json::Json() : value_(std::make_unique<Value>()) {}
Json::Json(bool value) : Json() { value_->json = value; }
Json::Json(int64_t value) : Json() { value_->json = value; }
Json::Json(double value) : Json() { value_->json = value; }
Json::Json(std::string_view value) : Json() { value_->json = value; }
Json::Json(const Json& other) : Json() { value_->json = other.value_->json; }
Json::~Json() = default;

Json::Json(const Shape& shape) : Json(shape.has_rank() ? List() : Json()) {
  for (const int64_t dim : shape) Append(dim == kUnknownDim ? Json() : Json(dim));
}

Json& Json::operator=(const Json& other) {
  if (this != &other) value_->json = other.value_->json;
  return *this;
}

Json Json::List() {
  Json list;
  list.value_->json = nlohmann::ordered_json::array();
  return list;
}

Json Json::Object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json object;
  object.value_->json = nlohmann::ordered_json::object();
  for (const auto& [key, value] : members) object.Set(key, value);
  return object;
}

void Json::Append(const Json& value) { value_->json.push_back(value.value_->json); }

void Json::Set(std::string_view key, const Json& value) {
  value_->json[std::string(key)] = value.value_->json;
}

std::string Json::Dump() const {
  return value_->json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

void Json::Print() const { std::puts(Dump().c_str()); }

}  // namespace nnd::nnctl
