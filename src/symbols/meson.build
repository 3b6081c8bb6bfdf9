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
  'cfi.c',
  'debug_file.c',
  'debuginfod.c',
  'demangle.c',
  'elf_file.c',
  'ifunc.c',
  'kernel.c',
  'lookup.c',
  'mapping.c',
  'object.c',
  'object_cache.c',
  'perf_map.c',
  'source.c',
  'symbolizer.c',
  'symtab.c',
  'unwind.c',
)

# Capstone is loaded on first use.
dependencies += dependency('capstone').partial_dependency(
  compile_args: true,
  includes: true,
  link_args: is_static,
)
sources += files('branches.c', 'disassembler.c', 'exits.c', 'linkage.c')
