sources += files(
  'attach.c',
  'tracefs.c',
)
sources += files()
sources += files('counter.c', 'counter_parse.c')
