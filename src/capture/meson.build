sources += files(
  'attach.c',
  'tracefs.c',
)
