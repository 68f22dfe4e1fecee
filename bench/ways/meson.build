# As in a release, whatever the build.
ways_options = {'cpp_args': '-DNDEBUG', 'override_options': ['optimization=3'], 'build_by_default': false}
if host_machine.system() == 'linux'
  executable('rtpskit-ways', 'main.cpp', dependencies: workload_dep, kwargs: ways_options)
endif
