dependencies += cc.find_library('iberty')
dependencies += dependency('libxxhash')
sources += files(
  'address_space.c',
  'clock.c',
  'counter_spec.c',
  'demangle.c',
  'dict.c',
  'error.c',
  'estimate.c',
  'file.c',
  'hist.c',
  'library.c',
  'map.c',
  'mem.c',
  'new_file.c',
  'own_code.c',
  'proc.c',
  'queue.c',
  'recent.c',
  'result.c',
  'secrets.c',
  'shell.c',
  'sparse.c',
  'spill.c',
  'stack.c',
  'stack_weights.c',
  'table.c',
  'text.c',
  'thread.c',
  'units.c',
  'vec.c',
)

# Turns @INPUT@ into the object file @OUTPUT@; add -DNAME= for the symbol.
embed = [cc.cmd_array(), '-c', files('embed.S'), '-DFILE="@INPUT@"', '-o', '@OUTPUT@']
