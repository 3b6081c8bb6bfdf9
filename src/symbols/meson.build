dependencies += [
  dependency('libelf'),
  dependency('libdw'),
  dependency('zlib'),
  cc.find_library('iberty'),
  cc.find_library('dl', required: false),
]
sources += files(
  'binary.c',
  'binary_find.c',
  'debug_file.c',
  'demangle.c',
  'elf_file.c',
  'ifunc.c',
  'kernel.c',
  'lookup.c',
  'mapping.c',
  'symtab.c',
)
