images = {
  'echo.elf': [],
  'echo-smallest.elf': ['-DRTPSKIT_CAPABILITIES=peer'],
  'echo-fragments.elf': ['-DRTPSKIT_CAPABILITIES=peer|fragmentation', '-DFRAGMENTS'],
}
foreach name, flags : images
  executable(
    name,
    'echo.cpp',
    cpp_args: flags,
    dependencies: board_dep,
    link_depends: linker_script,
    build_by_default: false,
  )
endforeach
