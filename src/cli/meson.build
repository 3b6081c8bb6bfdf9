sources += files(
  'ask.c',
  'commands.c',
  'destination.c',
  'doctor.c',
  'help.c',
  'input.c',
  'message.c',
  'options.c',
  'parse.c',
  'record.c',
  'recording.c',
  'tools.c',
)
