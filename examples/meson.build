# clang copies source lines into BTF only if it can open the file by the name that it records.
bpf_compile_with_source = bpf_compile + '-fdebug-compilation-dir=.'

foreach name, flags : {'policy': [], 'policy-fixed': ['-DFIXED']}
  custom_target(
    input: 'policy.bpf.c',
    output: name + '.bpf.o',
    depfile: name + '.d',
    command: bpf_compile_with_source + flags,
    build_by_default: true,
  )
endforeach
