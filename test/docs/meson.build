doc_samples = [
  static_library('doc-samples', 'samples.cpp', dependencies: rtpskit_dep, override_options: test_options),
]
if host_machine.system() == 'linux'
  doc_samples += static_library(
    'doc-threads-samples',
    'threads_samples.cpp',
    dependencies: rtpskit_dep,
    override_options: test_options,
  )
  doc_samples += static_library(
    'doc-ros2-samples',
    'ros2_samples.cpp',
    dependencies: [rtpskit_dep, yaml_dep],
    override_options: test_options,
  )
  doc_samples += static_library(
    'doc-shared-memory-samples',
    'shared_memory_samples.cpp',
    dependencies: rtpskit_dep,
    override_options: test_options,
  )
  doc_samples += static_library(
    'doc-xtypes-samples',
    'xtypes_samples.cpp',
    dependencies: [rtpskit_dep, json_dep],
    override_options: test_options,
  )
endif
if has_lwip
  doc_samples += static_library(
    'doc-firmware-samples',
    'firmware_samples.cpp',
    include_directories: [lwip.get_variable('headers'), include_directories('../lwip')],
    dependencies: rtpskit_dep,
    override_options: test_options,
  )
endif
test('docs', find_program('python3'), args: files('check_docs.py'), depends: doc_samples, suite: 'docs')
