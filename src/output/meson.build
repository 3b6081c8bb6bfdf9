sources += files(
  'csv.c',
  'fold.c',
  'json.c',
  'render.c',
  'text.c',
  'text_cell.c',
  'text_grid.c',
  'text_hist.c',
)
