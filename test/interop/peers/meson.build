samples_idl = files('samples.idl')
generated_code_options = ['warning_level=0', 'werror=false']

peer_driver_dep = declare_dependency(
  include_directories: '.',
  dependencies: [fmt_dep, dependency('threads')],
  link_with: static_library(
    'peer-driver',
    'driver.cpp',
    'report.cpp',
    dependencies: [cli11_dep, fmt_dep, json_dep],
    override_options: ['optimization=1'],
  ),
)

# Each generator writes a samples.h, so each has a folder of its own.
subdir('cyclone')
subdir('fastdds')
subdir('rtpskit')
