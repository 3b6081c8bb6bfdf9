dependencies += dependency('libzstd')
sources += files(
  'batch.c',
  'decoder.c',
  'encoder.c',
  'flight.c',
  'infile.c',
  'merge.c',
  'outfile.c',
  'reader.c',
  'syscall_names.c',
  'syscalls.c',
  'writer.c',
)
