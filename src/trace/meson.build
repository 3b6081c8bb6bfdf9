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
dependencies += [dependency('jansson'), dependency('zlib')]
sources += files(
  'import/cast.c',
  'import/import.c',
  'import/kutrace.c',
  'import/kutrace_rows.c',
  'import/tracepoint_fields.c',
  'import/tracepoint_lines.c',
  'import/tracepoints.c',
)
