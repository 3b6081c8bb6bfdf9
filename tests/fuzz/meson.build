protocols = ['http1', 'http2', 'memcached', 'mysql', 'postgres', 'redis']
foreach name : ['baseline', 'binary', 'hotspot', 'import', 'perf_map', 'profile', 'python', 'script', 'tasks', 'trace', 'v8'] + protocols
  target = files('fuzz.c', 'fuzz_' + (name in protocols ? 'protocol' : name) + '.c')
  target += name in ['tasks', 'v8'] ? files('image.c') : []
  if get_option('fuzzers')
    executable(
      'fuzz_' + name,
      target + (name == 'trace' ? files('mutate_trace.c') : []),
      dependencies: core,
      link_args: '-fsanitize=fuzzer',
    )
  else
    unit_tests += executable('replay_' + name, target, 'replay.c', dependencies: core)
    test('fuzzed ' + name, unit_tests[-1], args: meson.current_source_dir() / 'inputs' / name, timeout: 120)
  endif
endforeach

wrapped = ['asyncio_sample', 'go_read_allgs', 'go_read_pauses', 'process_vm_readv']
wrapped += ['tokio_count_tasks', 'tokio_find_tasks', 'v8_bytecode_at', 'v8_code_at']
executable(
  'capture_image',
  'capture_image.c',
  '../../src/cli/main.c',
  dependencies: core,
  link_args: '-Wl,--wrap=' + ',--wrap='.join(wrapped),
  build_by_default: false,
)

# Never linked: this lets the linter see how it is compiled.
static_library('mutator', 'mutate_trace.c', dependencies: core, build_by_default: false)
