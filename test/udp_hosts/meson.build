if host_machine.system() == 'linux'
  test(
    'udp_hosts',
    executable('udp_hosts', 'udp_hosts.cpp', dependencies: [rtpskit_dep, catch_nomain_dep]),
    timeout: 120,
  )
endif
