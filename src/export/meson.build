sources += files(
  'chrome.c',
  'names.c',
  'otlp.c',
  'perfetto.c',
  'spans.c',
  'sql/answer.c',
  'sql/database.c',
  'sql/export.c',
  'sql/percentile.c',
  'sql/query.c',
  'sql/row_store.c',
  'sql/schema.c',
  'sql/sqlite.c',
  'sql/virtual_table.c',
  'tracks.c',
)
foreach name : ['otlp', 'perfetto']
  sources += custom_target(
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, meson.current_source_dir()],
  )
endforeach

# It is loaded on first use, so only its header is needed, unless it is linked in.
sqlite = dependency('sqlite3', version: '>=3.38')
dependencies += is_static ? sqlite : sqlite.partial_dependency(compile_args: true)
