executable('ring-perf', 'ring.cpp', dependencies: rival_dep, build_by_default: false)

# Debian 12 keeps iceoryx's headers in a folder that is named after its version.
iceoryx_headers = '/usr/include/iceoryx/v2.0.3'
if import('fs').is_dir(iceoryx_headers)
  iceoryx = [rival_dep, threads_dep]
  foreach name : ['posh', 'hoofs', 'platform']
    iceoryx += cpp.find_library('iceoryx_' + name)
  endforeach
  executable(
    'iceoryx-perf',
    'iceoryx.cpp',
    cpp_args: ['-isystem', iceoryx_headers],
    dependencies: iceoryx,
    build_by_default: false,
  )
endif

# scripts/get-zenoh puts it there.
zenoh = meson.project_source_root() / 'subprojects/zenoh'
if import('fs').is_file(zenoh / 'include/zenoh.h')
  executable(
    'zenoh-perf',
    'zenoh.cpp',
    cpp_args: ['-isystem', zenoh / 'include'],
    dependencies: [rival_dep, threads_dep, cpp.find_library('zenohc', dirs: zenoh / 'lib')],
    build_by_default: false,
  )
endif
