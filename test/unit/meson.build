# Each NAME is built from NAME_test.cpp.
unit_tests = [
  'cdr_codec',
  'cdr_key',
  'port_mapping',
  'sim_network',
  'udp_async',
  'udp_reach',
  'udp_transport',
]

foreach name : unit_tests
  program = executable(
    name + '_test',
    name + '_test.cpp',
    dependencies: [rtpskit_dep, catch_dep],
    override_options: test_options,
  )
  test(name, program, suite: 'unit', timeout: 300)
endforeach
