project('boost', 'cpp', version: '1.81.0')

boost_dep = declare_dependency(include_directories: '.')
