find_package(OpenSSL REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
nnd_library(nnd_cache PUBLIC nnd_core PRIVATE OpenSSL::Crypto PkgConfig::xxhash nnd_log)
nnd_warm_targets(nnd_cache)
