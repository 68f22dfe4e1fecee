policy_examples = {}
foreach name : ['keep_tail', 'repeat_newest', 'serial_link']
  # They have nothing to do quickly, and compile much faster unoptimized.
  program = executable(name, name + '.cpp', dependencies: rtpskit_dep, override_options: ['optimization=0'])
  policy_examples += {name: program}
endforeach
