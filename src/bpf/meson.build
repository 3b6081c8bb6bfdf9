dependencies += dependency('libbpf', version: '>=1.1')

# Compiles @INPUT@ to the BPF object @OUTPUT@. The tests and benchmarks use it too.
bpf_compile = [
  find_program('clang'),
  '-target', 'bpf',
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
  '-idirafter', '/usr/include' / run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip(),
  '-ffile-prefix-map=' + meson.project_source_root() + '=.',
  '-MD', '-MF', '@DEPFILE@',
  '-c', '@INPUT@',
  '-o', '@OUTPUT@',
]

recorder_object = custom_target(
  'recorder.bpf.o',
  input: 'recorder.bpf.c',
  output: 'recorder.bpf.o',
  depfile: 'recorder.bpf.d',
  command: bpf_compile,
)
sources += custom_target(
  'recorder_object.o',
  input: recorder_object,
  output: 'recorder_object.o',
  command: [embed, '-DNAME=recorder_object'],
)
