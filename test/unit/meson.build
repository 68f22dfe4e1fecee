# Each NAME is built from NAME_test.cpp.
unit_tests = [
  'board',
  'cdr_borrow',
  'cdr_codec',
  'cdr_key',
  'conformance',
  'discovery',
  'endpoint',
  'filter_expression',
  'filtering',
  'group',
  'history',
  'port_mapping',
  'qos',
  'reader_script',
  'recovery',
  'sim_network',
  'udp_async',
  'udp_participant',
  'udp_reach',
  'udp_transport',
  'wire',
  'writer_script',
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
