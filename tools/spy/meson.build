spy_program = executable('rtpskit-spy', 'main.cpp', dependencies: [program_deps, json_dep], install: true)
