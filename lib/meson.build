public_includes = include_directories('../include')
mark_library = both_libraries(
  'hookline-mark',
  'mark.c',
  include_directories: public_includes,
  soversion: 1,
  override_options: ['b_sanitize=none'],
  install: true,
)
install_headers('../include/hookline/mark.h', subdir: 'hookline')
