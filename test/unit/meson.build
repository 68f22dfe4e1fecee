# Each NAME is a test, with the cases of NAME_test.cpp. Those of one program are compiled as one translation
# unit, which shares most of the work. A file that specializes a template of the library needs its own program.
unit_programs = {
  'board': ['board'],
  'cdr_borrow': ['cdr_borrow'],
  'cdr_codec': ['cdr_codec'],
  'cdr_key': ['cdr_key'],
  'cdr_xtypes': ['cdr_xtypes'],
  'features': [
    'coherent_set',
    'conformance',
    'congestion',
    'feature_mix',
    'filtering',
    'flow',
    'graph',
    'group',
    'path',
    'path_mtu',
    'qos',
    'recovery',
    'swarm',
  ],
  'filter_expression': ['filter_expression'],
  'ordinary': ['blocking', 'linger', 'ordinary', 'outage', 'simulated_users', 'slow_callbacks'],
  'protocol': [
    'builtin_protocol',
    'discovery',
    'endpoint',
    'exchanges',
    'history',
    'limits',
    'locator',
    'own_policies',
    'peer_forms',
    'peer_types',
    'protocol_script',
    'reader_loss',
    'reader_script',
    'schedule',
    'strict_peers',
    'vendors',
    'wire',
    'writer_script',
  ],
  'robustness': ['bounded_string', 'cdr_extended', 'cdr_vendors', 'fuzz_corpus', 'lying_length', 'round_trip'],
  'ros2': [
    'ros2_actions',
    'ros2_arguments',
    'ros2_graph',
    'ros2_lifecycle',
    'ros2_logging',
    'ros2_names',
    'ros2_observer',
    'ros2_parameters',
    'ros2_service',
    'ros2_time',
    'ros2_type_description',
    'ros2_wide_strings',
  ],
  'shared_memory': ['loans', 'shm_failures', 'shm_path', 'shm_untrusted'],
  'smallest': ['smallest_discovery', 'reader_script', 'writer_script'],
  'static_publisher': ['static_publisher'],
  'transports': [
    'port_mapping',
    'sim_network',
    'udp_async',
    'udp_participant',
    'udp_priority',
    'udp_reach',
    'udp_threads',
    'udp_transport',
    'udp_waiting',
  ],
  'without_shared_memory': ['without_shared_memory'],
}

# The programs that lack some capabilities.
unit_flags = {
  'smallest': ['-DRTPSKIT_CAPABILITIES=peer', '-DSMALLEST_CONFIGURATION'],
  'static_publisher': ['-DRTPSKIT_CAPABILITIES=none'],
  'without_shared_memory': ['-DRTPSKIT_CAPABILITIES=(defaults-shared_memory)'],
}

# Catch2 v3 fails by itself if no case matches.
fail_if_empty = catch2.version().version_compare('<3') ? ['--warn', 'NoTests'] : []

foreach program_name, names : unit_programs
  sources = []
  foreach name : names
    sources += name + '_test.cpp'
  endforeach
  if names.length() > 1
    sources = custom_target(
      input: sources,
      output: program_name + '_united.cpp',
      command: [find_program('python3'), files('unite.py'), '@OUTPUT@', '@INPUT@'],
    )
  endif
  program = executable(
    program_name + '_test',
    sources,
    cpp_args: unit_flags.get(program_name, []),
    dependencies: [rtpskit_dep, catch_dep, program_name == 'ros2' ? yaml_dep : []],
    override_options: test_options,
  )
  foreach name : names
    selection = ['--filenames-as-tags', '[#@0@_test]'.format(name)]
    is_repeat = program_name == 'smallest' and name in unit_programs['protocol']
    test_name = is_repeat ? 'smallest_' + name : name
    test(test_name, program, args: selection + fail_if_empty, suite: 'unit', timeout: 300)
  endforeach
endforeach

# Few enough in each set that no capability hides what another lacks.
foreach name, capabilities : {
  'features': 'features|type_ids',
  'filters': 'filters|features|liveliness',
  'groups': 'groups|multicast|fragmentation',
}
  program = executable(
    'reduced_' + name + '_test',
    'reduced_features_test.cpp',
    cpp_args: '-DRTPSKIT_CAPABILITIES=(peer|@0@)'.format(capabilities),
    dependencies: [rtpskit_dep, catch_dep],
    override_options: test_options,
  )
  test('reduced_' + name, program, suite: 'unit', timeout: 300)
endforeach
