add_languages('c', native: false)
lwip = subproject('lwip')
board_includes = [include_directories('.', '../../../include'), lwip.get_variable('headers')]
board_sources = files('board.cpp', 'lan9118.cpp')

# The tests list these sources in the host's build too, for clang-tidy.
if host_machine.system() != 'none'
  subdir_done()
endif

add_project_arguments('-Wshadow', '-Wconversion', language: 'cpp')
linker_script = meson.current_source_dir() / 'mps2-an386.ld'
board_dep = declare_dependency(
  include_directories: board_includes,
  link_whole: static_library(
    'board',
    board_sources,
    'startup.S',
    lwip.get_variable('sources'),
    include_directories: board_includes,
    pic: false,
  ),
  link_args: ['-nostartfiles', '-T', linker_script],
)
