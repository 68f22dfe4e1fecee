if host_machine.system() == 'linux'
  udp_hosts = executable(
    'udp_hosts',
    ['udp_hosts.cpp', 'congestion.cpp', 'setup.cpp'],
    dependencies: [rtpskit_dep, catch_nomain_dep],
    override_options: test_options,
  )
  test('udp_hosts', udp_hosts, timeout: 120)
endif
