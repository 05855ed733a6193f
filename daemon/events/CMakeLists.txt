nnd_library(nnd_events PUBLIC nnd_proto PRIVATE spdlog::spdlog)
