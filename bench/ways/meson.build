# As in a release, whatever the build.
ways_options = {'cpp_args': '-DNDEBUG', 'override_options': ['optimization=3'], 'build_by_default': false}
if host_machine.system() == 'linux'
  executable('rtpskit-ways', 'main.cpp', dependencies: workload_dep, kwargs: ways_options)
endif

fastcdr = cpp.find_library('fastcdr', has_headers: 'fastcdr/Cdr.h', required: get_option('peers'))
if fastcdr.found()
  executable(
    'rtpskit-serialization',
    'serialization.cpp',
    dependencies: [rtpskit_dep, fmt_dep, fastcdr],
    kwargs: ways_options,
  )
endif
