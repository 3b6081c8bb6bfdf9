# Programs whose behaviour is known, for the tests to trace.
foreach name : [
  'waiters',
  'unusual_code',
  'awkward_calls',
  'every_call',
  'obedient',
  'service',
]
  executable(name, name + '.c', dependencies: dependency('threads'))
endforeach

executable('call_paths', 'call_paths.c', c_args: ['-O2', '-fomit-frame-pointer'])
executable('known', 'known.c', dependencies: dependency('threads'))
if host_machine.cpu_family() == 'x86_64'
  executable(
    'calls32',
    'calls32.c',
    c_args: ['-m32', '-fno-pie', '-fno-stack-protector'],
    link_args: ['-m32', '-static', '-nostdlib'],
    override_options: ['b_sanitize=none'],
  )
  executable('exchanges32', 'exchanges.c', c_args: '-m32', link_args: '-m32', override_options: 'b_sanitize=none')
  executable('traffic32', 'traffic.c', c_args: '-m32', link_args: '-m32', override_options: 'b_sanitize=none')
endif
executable('getppid_loop', 'getppid_loop.c', dependencies: dependency('libbpf'))
foreach name, flags : {
  'planted': [],
  'planted-long': ['-DROUNDS=300'],
  'planted-empty': ['-DEMPTY_TABLE'],
  'planted-unrelated': ['-DHOOK="raw_tp/sched_process_exec"'],
  'planted-kprobe': ['-DHOOK="kprobe/__task_pid_nr_ns"'],
  'planted-switch': ['-DHOOK="raw_tp/sched_switch"'],
}
  custom_target(
    input: 'planted.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.d',
    command: bpf_compile_with_source + flags,
    build_by_default: true,
  )
endforeach
custom_target(
  input: 'witness.bpf.c',
  output: 'witness.bpf.o',
  depfile: 'witness.d',
  command: bpf_compile,
  build_by_default: true,
)
add_languages('cpp', native: false)
executable('timed', 'timed.cc', dependencies: dependency('threads'), override_options: 'optimization=2')
executable('fragile', 'fragile.cc', dependencies: dependency('threads'), override_options: 'optimization=2')
executable(
  'bakery',
  'bakery.c',
  include_directories: include_directories('../../include'),
  dependencies: dependency('threads'),
)

# Scripts walk its stacks by frame pointers, and read its DWARF.
executable(
  'scripted',
  'scripted.c',
  override_options: ['optimization=0', 'debug=true'],
  dependencies: dependency('threads'),
)
executable('rings', 'rings.c')
executable('traffic', 'traffic.c')

# Unoptimised, so that every function is in its stacks.
plant = files('causes/main.c', 'causes/cpu.c', 'causes/io.c', 'causes/locks.c', 'causes/net.c')
executable('plant', plant, dependencies: dependency('threads'), override_options: 'optimization=0')
executable('relay', 'relay.c', include_directories: public_includes, dependencies: dependency('threads'))
executable('skew', 'skew.c', dependencies: core)
executable('exchanges', 'exchanges.c')
executable('list_messages', 'list_messages.c', dependencies: core)
executable('list_stacks', 'list_stacks.c', dependencies: core)
