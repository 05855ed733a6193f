pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2)
nnd_library(nnd_caller PUBLIC nnd_ipc PRIVATE PkgConfig::nghttp2)
