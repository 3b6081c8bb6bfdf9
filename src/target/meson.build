dependencies += dependency('libcap')
sources += files(
  'cgroup.c',
  'child.c',
  'container.c',
  'container_engines.c',
  'family.c',
  'host.c',
  'priority.c',
  'privilege.c',
  'process.c',
  'process_name.c',
  'resources.c',
  'session.c',
  'stop.c',
  'user.c',
)
