project(
  'rtpskit',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0.0',
  default_options: [
    'cpp_std=c++20',
    'buildtype=release',
    'b_ndebug=if-release',
    'warning_level=3',
    'default_library=static',
  ],
)

if host_machine.system() == 'none' and not meson.is_subproject()
  subdir('examples/firmware/board')
  foreach name, image : {
    'firmware.elf': ['examples/firmware/firmware.cpp', 'peer'],
    'ros2-base.elf': ['examples/firmware/ros2_base.cpp', 'peer|features|status_callbacks'],
  }
    executable(
      name,
      image[0],
      cpp_args: '-DRTPSKIT_CAPABILITIES=' + image[1],
      dependencies: board_dep,
      link_depends: linker_script,
    )
  endforeach
  subdir('test/lwip/images')
  subdir_done()
endif

# By default g++ spends a quarter of its time on these templates in collecting its garbage.
if meson.get_compiler('cpp').get_id() == 'gcc'
  add_project_arguments('--param=ggc-min-heapsize=1048576', language: 'cpp')
endif

boost_version = '1.81'
boost_dep = dependency('boost', version: '>=' + boost_version, include_type: 'system')
threads_dep = dependency('threads')

rtpskit_dep = declare_dependency(include_directories: 'include', dependencies: [boost_dep, threads_dep])
meson.override_dependency('rtpskit', rtpskit_dep)
subdir('tools/gen')

if meson.is_subproject()
  subdir_done()
endif

install_subdir('include/rtpskit', install_dir: get_option('includedir'))
subdir('packaging')

if not get_option('programs')
  subdir_done()
endif

cpp = meson.get_compiler('cpp')
add_project_arguments(cpp.get_supported_arguments('-Wshadow', '-Wconversion'), language: 'cpp')

cli11_dep = dependency('CLI11', include_type: 'system')
fmt_dep = dependency('fmt', include_type: 'system')
json_dep = dependency('nlohmann_json', include_type: 'system')
# Only ROS's command line needs it, and it has no wrap. Without it the rest still builds.
yaml_dep = dependency('yaml-cpp', required: get_option('peers').enabled(), disabler: true, include_type: 'system')
program_deps = [rtpskit_dep, cli11_dep, fmt_dep, declare_dependency(include_directories: 'tools/support')]

subdir('bench')
subdir('examples')
subdir('tools/spy')

if get_option('tests')
  subdir('test')
endif
