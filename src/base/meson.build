dependencies += dependency('libxxhash')
sources += files(
  'dict.c',
  'error.c',
  'file.c',
  'hist.c',
  'map.c',
  'mem.c',
  'result.c',
  'stack.c',
  'table.c',
  'text.c',
  'units.c',
  'vec.c',
)
