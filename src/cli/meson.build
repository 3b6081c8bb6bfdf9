sources += files(
  'commands.c',
  'destination.c',
  'help.c',
  'message.c',
  'parse.c',
)
