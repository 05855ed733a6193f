nnd_library(nnd_drivers PUBLIC nnd_caller nnd_devices PRIVATE nnd_log TEST nnd_server)
