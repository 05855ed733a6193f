nnd_library(nnd_clients PUBLIC nnd_config nnd_server)
