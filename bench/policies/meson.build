executable('rtpskit-policies', 'main.cpp', dependencies: program_deps)
