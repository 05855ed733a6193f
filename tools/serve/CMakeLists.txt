find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS json)
pkg_check_modules(http REQUIRED IMPORTED_TARGET libbrotlidec libbrotlienc openssl zlib)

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
  PRIVATE nnd_inference grpc++_reflection Boost::json PkgConfig::http PkgConfig::prometheus
  TEST nnd_inference)
# Asio and Beast stay in this one source, which the compiler spends long on.
set_source_files_properties(http_server.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>
                            COMPILE_DEFINITIONS BOOST_ASIO_NO_DEPRECATED SKIP_PRECOMPILE_HEADERS ON)
nnd_program(nnd-serve nnd_serve)
nnd_cold_targets(nnd-serve)
