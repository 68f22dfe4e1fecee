test(
  'shapes',
  find_program('python3'),
  args: [files('test_shapes.py')],
  env: {'RTPSKIT_SHAPES': shapes_program.full_path()},
  depends: shapes_program,
  suite: 'programs',
  timeout: 120,
)
