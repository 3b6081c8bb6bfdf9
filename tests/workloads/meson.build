# Programs whose behaviour is known, for the tests to trace.
foreach name : [
  'waiters',
]
  executable(name, name + '.c', dependencies: dependency('threads'))
endforeach

executable('known', 'known.c', dependencies: dependency('threads'))
executable(
  'calls32',
  'calls32.c',
  c_args: ['-m32', '-fno-pie', '-fno-stack-protector'],
  link_args: ['-m32', '-static', '-nostdlib'],
  override_options: ['b_sanitize=none'],
)
