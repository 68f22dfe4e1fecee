shapes_program = executable('rtpskit-shapes', 'shapes.cpp', dependencies: program_deps)
