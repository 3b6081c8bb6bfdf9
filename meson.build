project(
  'hookline',
  'c',
  version: '0.1.0',
  license: 'GPL-2.0-or-later',
  meson_version: '>=0.63',
  default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DHOOKLINE_VERSION="@0@"'.format(meson.project_version()),
  '-fopenmp-simd',
  '-Wno-missing-field-initializers',
  '-Wno-unused-parameter',
  cc.get_supported_arguments('-Wno-pass-failed'), # clang, if a simd loop stays scalar
  '-Wshadow',
  '-Wstrict-prototypes',
  language: 'c',
)
is_static = get_option('prefer_static')
if is_static
  add_project_arguments('-DHOOKLINE_STATIC', language: 'c')
endif
includes = include_directories('src')

# Each folder adds to these.
sources = []
# zlib comes first, because some releases of the static libelf have a crc32() of their own.
dependencies = [cc.find_library('m'), dependency('threads'), dependency('zlib')]

# Bottom first: a folder may use those before it.
foreach folder : [
  'base',
  'bpf',
  'protocols',
  'trace',
  'symbols',
  'output',
  'target',
  'probe',
  'runtimes',
  'record',
  'model',
  'hosts',
  'analysis',
  'setup',
  'script',
  'prog',
  'export',
  'view',
  'cli',
]
  subdir('src' / folder)
endforeach
subdir('viewer')

core = declare_dependency(
  link_with: static_library('core', sources, include_directories: includes, dependencies: dependencies),
  include_directories: includes,
  dependencies: dependencies,
)
hookline = executable(
  'hookline',
  'src/cli/main.c',
  dependencies: core,
  # A static glibc warns of getpwnam and dlopen: docs/install.md says what that leaves out.
  link_args: is_static ? ['-static', '-Wl,--no-fatal-warnings'] : [],
  install: true,
)
subdir('packaging')
subdir('lib')

if get_option('tests')
  subdir('examples')
  subdir('tests')
  subdir('bench')
endif
