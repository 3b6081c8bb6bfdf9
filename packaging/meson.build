# What is installed beside the binary.
data = get_option('datadir')

install_subdir('../docs', install_dir: data / 'doc/hookline', strip_directory: true)
install_data('systemd/hookline-serve.service', install_dir: 'lib/systemd/system')
install_data(
  'grafana/dashboard.json',
  'kubernetes/daemonset.yaml',
  'prometheus/alerts.yml',
  install_dir: data / 'hookline',
)

# The binary writes these from its command table.
if meson.can_run_host_binaries()
  foreach what, place : {
    'bash': ['hookline', data / 'bash-completion/completions'],
    'fish': ['hookline.fish', data / 'fish/vendor_completions.d'],
    'zsh': ['_hookline', data / 'zsh/site-functions'],
    'man': ['man1', get_option('mandir')],
  }
    custom_target(
      'generate-' + what,
      output: place[0],
      command: [hookline, 'generate', what, '-o', '@OUTPUT@'],
      install: true,
      install_dir: place[1],
    )
  endforeach
endif
