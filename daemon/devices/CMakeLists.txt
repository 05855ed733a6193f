nnd_library(nnd_devices PUBLIC nnd_scheduler nnd_cache PRIVATE nnd_log)
