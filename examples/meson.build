hello_program = executable('hello', 'hello.cpp', dependencies: rtpskit_dep)
executable('rtpskit-demo', 'demo.cpp', dependencies: program_deps)
subdir('shapes')
subdir('policies')
