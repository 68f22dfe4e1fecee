spy_program = executable(
  'rtpskit-spy',
  'main.cpp',
  cpp_args: '-DRTPSKIT_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [program_deps, json_dep],
  install: true,
)
