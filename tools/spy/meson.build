# Only the spy needs these two, and they have no wrap. Without them the rest still builds.
is_needed = get_option('peers').enabled()
zstd_dep = dependency('libzstd', required: is_needed, disabler: true, include_type: 'system')
zlib_dep = dependency('zlib', required: is_needed, disabler: true, include_type: 'system')
if is_disabler(zstd_dep) or is_disabler(zlib_dep)
  message('rtpskit-spy is left out, and the tests that run it. It needs libzstd and zlib.')
endif

# The spy looks for the generator beside itself, where an installation has it too.
generator_link = custom_target(
  'generator-link',
  output: 'rtpskit-gen',
  command: ['ln', '-sf', rtpskit_gen.full_path(), '@OUTPUT@'],
)

spy_program = executable(
  'rtpskit-spy',
  'main.cpp',
  generator_link,
  cpp_args: '-DRTPSKIT_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [program_deps, json_dep, zstd_dep, zlib_dep],
  install: true,
)
