project('fmt', 'cpp', version: '10.2.0')

fmt_dep = declare_dependency(include_directories: 'include', compile_args: '-DFMT_HEADER_ONLY')
