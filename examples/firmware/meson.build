# The firmware itself is built with cortex-m4.ini: see `build`.
executable('firmware-host', 'host.cpp', dependencies: rtpskit_dep)

has_lwip = get_option('tests') and import('fs').is_dir(meson.project_source_root() / 'subprojects/lwip-2.1.3')
if has_lwip
  subdir('board')
endif
