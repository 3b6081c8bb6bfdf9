cmocka = dependency('cmocka')
unit_tests = []

foreach name : [
  'base',
  'branches',
  'compare',
  'clocks',
  'container',
  'counter',
  'counts',
  'decode',
  'deliveries',
  'findings',
  'flame',
  'light',
  'mappings',
  'messages',
  'model',
  'output',
  'own_code',
  'path',
  'pauses',
  'pieces',
  'protocols',
  'request_findings',
  'request_names',
  'requests',
  'row_store',
  'secrets',
  'shift',
  'sockets',
  'stack_patterns',
  'symbols',
  'tasks',
  'trace',
  'unwind',
]
  unit_tests += executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka])
  test(name, unit_tests[-1], workdir: meson.project_source_root(), timeout: 120)
endforeach
