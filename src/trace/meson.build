dependencies += dependency('libzstd')
sources += files(
  'batch.c',
  'decoder.c',
  'dumps.c',
  'encoder.c',
  'flight.c',
  'funnel.c',
  'infile.c',
  'merge.c',
  'outfile.c',
  'reader.c',
  'syscall_names.c',
  'syscalls.c',
  'writer.c',
)
sources += files(
  'calls/call.c',
  'calls/choice.c',
  'calls/files.c',
  'calls/io.c',
  'calls/processes.c',
  'calls/sockets.c',
  'calls/waits.c',
  'exec.c',
)
