sources += files(
  'attach.c',
  'tracefs.c',
)
sources += files()
sources += files('counter.c', 'counter_parse.c')

dependencies += dependency('libcap')
sources += files('journal.c', 'privilege.c', 'setting.c', 'setting_file.c', 'setup.c')
