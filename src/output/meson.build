sources += files(
  'browser.c',
  'calltree.c',
  'csv.c',
  'document.c',
  'flame.c',
  'fold.c',
  'json.c',
  'markup.c',
  'metrics_server.c',
  'pprof.c',
  'prometheus.c',
  'render.c',
  'screen.c',
  'text.c',
  'text_cell.c',
  'text_grid.c',
  'text_hist.c',
)
dependencies += dependency('ncursesw')

# It is loaded on first use, so only its header is needed, unless it is linked in.
microhttpd = dependency('libmicrohttpd', static: false)
dependencies += microhttpd.partial_dependency(compile_args: true)
if is_static
  # serve speaks no TLS, and distributions lack the static libraries that GnuTLS needs.
  archive = microhttpd.get_variable('libdir') / 'libmicrohttpd.a'
  without_tls = run_command(meson.project_source_root() / 'tools/without-tls', archive, check: true)
  dependencies += declare_dependency(link_args: [archive, without_tls.stdout().split()])
endif

# Turns a text file into NAME.inc, which holds it as a C string literal.
as_c_string = generator(
  find_program(meson.project_source_root() / 'tools/c-string'),
  arguments: '@INPUT@',
  output: '@PLAINNAME@.inc',
  capture: true,
)
sources += as_c_string.process('flame.js')

dependencies += dependency('libprotobuf-c', static: true)
protoc = [find_program('protoc-c'), '--c_out=@OUTDIR@', '@PLAINNAME@', '-I']
sources += custom_target(
  input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [protoc, meson.current_source_dir()],
)
