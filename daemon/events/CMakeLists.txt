nnd_library(nnd_events PUBLIC nnd_ipc PRIVATE nnd_log)
