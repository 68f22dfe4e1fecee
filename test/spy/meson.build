# The parts of the spy that read files. test/interop/ runs the whole program.
spy_files_test = executable(
  'spy_files_test',
  'spy_files_test.cpp',
  include_directories: '../../tools/spy',
  dependencies: [rtpskit_dep, catch_dep, fmt_dep, json_dep, zstd_dep, zlib_dep],
  override_options: test_options,
)
test('spy_files', spy_files_test, suite: 'unit', timeout: 300)
