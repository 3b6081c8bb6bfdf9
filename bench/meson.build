executable('load', 'load.c', dependencies: dependency('threads'))
executable('floor', 'floor.c', dependencies: dependency('libbpf'))
