project('consumer', 'cpp', default_options: ['cpp_std=c++20', 'warning_level=0'])

executable('hello', 'hello.cpp', dependencies: dependency('rtpskit', fallback: 'rtpskit'))
