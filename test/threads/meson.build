if host_machine.system() == 'linux'
  threads_test = executable(
    'threads_test',
    ['threads_test.cpp', 'threaded_test.cpp', 'threaded_ros2_test.cpp', 'allocations.cpp'],
    cpp_args: cpp.get_id() == 'clang' and get_option('b_sanitize') == 'thread' ? '-DRTPSKIT_TEST_TSAN' : [],
    dependencies: [rtpskit_dep, catch_dep],
    override_options: test_options,
  )
  test('threads', threads_test, suite: 'threads', timeout: 300)
  test('control_loop', control_loop_program, suite: 'threads', is_parallel: false, timeout: 120)
  test('hello_threads', hello_threads_program, suite: 'threads', is_parallel: false)
endif
