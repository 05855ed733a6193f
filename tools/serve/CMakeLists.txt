find_package(nlohmann_json REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib openssl)

add_custom_command(
  OUTPUT inference.pb.cc inference.pb.h inference.grpc.pb.cc inference.grpc.pb.h
  COMMAND ${PROTOC} -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. --grpc_out=.
          --plugin=protoc-gen-grpc=${GRPC_PLUGIN} inference.proto
  DEPENDS inference.proto)
add_library(nnd_inference STATIC inference.pb.cc inference.grpc.pb.cc)
target_include_directories(nnd_inference SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(nnd_inference PRIVATE -O1 -w)
target_link_libraries(nnd_inference PUBLIC PkgConfig::grpc)

nnd_library(nnd_serve
  PUBLIC nnd_runner nnd_log
  PRIVATE nnd_inference grpc++_reflection nlohmann_json::nlohmann_json PkgConfig::httplib
          PkgConfig::prometheus
  TEST nnd_inference)
nnd_program(nnd-serve nnd_serve)
nnd_cold_targets(nnd-serve)
