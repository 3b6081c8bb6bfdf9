dependencies += dependency('libbpf', version: '>=1.1')

system_headers = meson.get_external_property('sys_root', '') + '/usr/include'

# Compiles @INPUT@ to the BPF object @OUTPUT@. The tests and benchmarks use it too.
bpf_compile = [
  find_program('clang'),
  '-target', 'bpf',
  '-nostdlibinc',
  '-mcpu=v3',
  '-O2',
  '-g',
  '-Wall',
  '-Wextra',
  '-Wno-missing-field-initializers',
  '-Wno-unused-parameter',
  get_option('werror') ? ['-Werror'] : [],
  '-D__TARGET_ARCH_' + (host_machine.cpu_family() == 'aarch64' ? 'arm64' : 'x86'),
  '-I' + meson.project_source_root() / 'src',
  '-idirafter', system_headers,
  '-idirafter', system_headers / host_machine.cpu_family() + '-linux-gnu',
  '-ffile-prefix-map=' + meson.project_source_root() + '=.',
  '-MD', '-MF', '@DEPFILE@',
  '-c', '@INPUT@',
  '-o', '@OUTPUT@',
]

# The legacy build is for old kernels. Its instruction set has no atomic that returns a value.
legacy = ['-DLEGACY', '-mcpu=v2']
foreach name, flags : {'recorder': [], 'legacy_recorder': legacy, 'script_stacks': legacy}
  if get_option('bpf_objects') != ''
    object = get_option('bpf_objects') / name + '.bpf.o'
  else
    object = custom_target(
      name + '.bpf.o',
      input: name.replace('legacy_', '') + '.bpf.c',
      output: name + '.bpf.o',
      depfile: name + '.bpf.d',
      command: bpf_compile + flags,
    )
  endif
  sources += custom_target(
    name + '_object.o',
    input: object,
    output: name + '_object.o',
    command: [embed, '-DNAME=' + name + '_object'],
  )
endforeach
