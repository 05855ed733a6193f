# Apart from nnd_base, so that client libraries do not link spdlog.
nnd_library(nnd_log PUBLIC nnd_base PRIVATE spdlog::spdlog)
nnd_cold_targets(nnd_log)
