# Programs whose behaviour is known, for the tests to trace.
foreach name : [
  'waiters',
]
  executable(name, name + '.c', dependencies: dependency('threads'))
endforeach
