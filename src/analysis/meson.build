sources += files(
  'account.c',
  'analyses.c',
  'context_switches.c',
  'parts.c',
  'report.c',
  'rivals.c',
  'run.c',
  'runqlat.c',
  'spread.c',
  'syscall_latency.c',
)
