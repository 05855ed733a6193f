nnd_library(nnd_drivers PUBLIC nnd_caller nnd_devices PRIVATE spdlog::spdlog TEST nnd_server)
