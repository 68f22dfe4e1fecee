# It counts calls by standing in for glibc's `malloc`, which the sanitizers do themselves.
if host_machine.system() == 'linux' and cpp.has_function('__libc_malloc')
  cost_test = executable(
    'cost_test',
    ['cost_test.cpp', 'malloc_calls.cpp'],
    dependencies: [rtpskit_dep, catch_dep],
    override_options: test_options,
    build_by_default: false,
  )
  if get_option('b_sanitize') == 'none'
    test('cost', cost_test, suite: 'unit', timeout: 300)
  endif
endif
