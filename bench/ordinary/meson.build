# Only bench/run builds these.
ordinary_dep = declare_dependency(
  dependencies: workload_dep,
  link_with: static_library(
    'ordinary-main',
    'main.cpp',
    dependencies: workload_dep,
    override_options: ['optimization=0'],
    build_by_default: false,
  ),
)
executable('rtpskit-ordinary', 'rtpskit.cpp', dependencies: ordinary_dep, build_by_default: false)
