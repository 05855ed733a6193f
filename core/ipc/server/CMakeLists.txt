pkg_check_modules(grpc REQUIRED IMPORTED_TARGET GLOBAL grpc++ protobuf)
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

# Messages are coded by core/ipc/codec.h. The generated classes only declare the services, and let
# reflection describe them.
file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/proto
     ${PROJECT_SOURCE_DIR}/proto/nnd/v1/*.proto)
list(TRANSFORM protos PREPEND ${PROJECT_SOURCE_DIR}/proto/ OUTPUT_VARIABLE proto_paths)
list(APPEND protos grpc/health/v1/health.proto)
list(TRANSFORM protos REPLACE "\\.proto$" ".pb.cc" OUTPUT_VARIABLE messages)
list(TRANSFORM protos REPLACE "\\.proto$" ".grpc.pb.cc" OUTPUT_VARIABLE services)
add_custom_command(
  OUTPUT ${messages} ${services}
  COMMAND ${PROTOC} -I${PROJECT_SOURCE_DIR}/proto -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=.
          --grpc_out=. --plugin=protoc-gen-grpc=${GRPC_PLUGIN} ${protos}
  DEPENDS ${proto_paths} grpc/health/v1/health.proto)
add_library(nnd_descriptors STATIC ${messages} ${services})
set_target_properties(nnd_descriptors PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${services} PROPERTIES UNITY_GROUP services)
target_include_directories(nnd_descriptors SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(nnd_descriptors PRIVATE -O0 -w)
target_link_libraries(nnd_descriptors PRIVATE PkgConfig::grpc)

nnd_library(nnd_server
  PUBLIC nnd_ipc
  PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,nnd_descriptors> grpc++_reflection PkgConfig::grpc
  TEST nnd_caller PkgConfig::grpc)
nnd_cold_sources(grpc_server.cc)
