foreach name, source : {'rtpskit-scaling': 'scaling.cpp', 'rtpskit-hot-path': 'hot_path.cpp'}
  executable(
    name,
    source,
    dependencies: [rtpskit_dep, fmt_dep],
    # As in a release, whatever the build.
    cpp_args: '-DNDEBUG',
    override_options: ['optimization=3'],
    build_by_default: false,
  )
endforeach
