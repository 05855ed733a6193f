nnd_library(nnd_services
  PUBLIC nnd_clients nnd_devices nnd_drivers nnd_events nnd_execute nnd_server
  PRIVATE nnd_log
  TEST nnd_random_graph nnd_reference nnd_tuned)
nnd_warm_targets(nnd_services)
