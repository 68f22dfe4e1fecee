ros_interfaces = '/usr/share/test_interface_files'
system_python = find_program('/usr/bin/python3', required: peers)
has_ros = (
  system_python.found()
  and import('fs').is_dir(ros_interfaces)
  and run_command(system_python, '-c', 'import em, rosidl_adapter', check: false).returncode() == 0
)
if not peers.require(has_ros, error_message: 'rosidl, empy or the ROS test interfaces are missing').allowed()
  message('The tests of rtpskit-gen and of serialization are left out. They need rosidl, empy and ' + ros_interfaces)
  subdir_done()
endif

gen_command = [rtpskit_gen, '@INPUT@', '--extensibility', 'final', '-o', '@OUTPUT@', '--depfile', '@DEPFILE@']
idl_files = {
  'cyclone': files('idl/common.idl', 'idl/xtypes.idl'),
  'fastdds': files('idl/common.idl', 'idl/wide.idl'),
}

features = custom_target(
  input: 'idl/features.idl',
  output: 'features.hpp',
  depfile: 'features.d',
  command: gen_command + [ros_interfaces, '--wstring', 'xtypes', '--long-double', 'xtypes', '--bitset', 'xtypes'],
)
generated_test = executable(
  'generated_test',
  'generated_test.cpp',
  features,
  dependencies: [rtpskit_dep, catch_dep],
  override_options: test_options,
)
test('generated', generated_test, suite: 'gen')

# test_manual.py builds and runs it as the manual says. This is for the checks that see every source.
executable(
  'weather_reader',
  '../../examples/from_idl/reader.cpp',
  custom_target(input: '../../examples/from_idl/weather.idl', output: 'weather.hpp', depfile: 'weather.d', command: gen_command),
  dependencies: rtpskit_dep,
  build_by_default: false,
)

test(
  'gen',
  pytest,
  args: [
    meson.current_source_dir(),
    '--basetemp=@0@'.format(meson.current_build_dir() / 'runs'),
    '--junitxml=@0@'.format(meson.project_build_root() / 'results' / 'gen.xml'),
  ],
  env: {'PYTHONDONTWRITEBYTECODE': '1'},
  suite: 'gen',
  timeout: 300,
)
