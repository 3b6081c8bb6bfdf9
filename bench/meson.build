executable('load', 'load.c', include_directories: public_includes, dependencies: dependency('threads'))
executable('floor', 'floor.c', dependencies: dependency('libbpf'))
executable('crowd', 'crowd.c', include_directories: public_includes, dependencies: dependency('threads'))
executable('lanes', 'lanes.c', dependencies: core)
