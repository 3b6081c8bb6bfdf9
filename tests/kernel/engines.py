"""Container engines, in a guest whose root can be written."""

import shutil
from pathlib import Path

from harness import BUILD, run

IMAGE = BUILD / "hookline-image.tar"
PODMAN = "podman", "--cgroup-manager=cgroupfs", "--storage-driver=vfs", "--events-backend=none"


def mount_stores():
    """Engines cannot keep their layers on the guest's root, which is an overlay itself."""
    for folder in "/var/lib/containers", "/var/lib/containerd", "/var/lib/kubelet":
        Path(folder).mkdir(exist_ok=True)
        run("mount", "-t", "tmpfs", "none", folder)


def import_busybox():
    """Gives Podman an image of busybox that sleeps, and returns its name."""
    name, root = "localhost/busybox:1", Path("/run/busybox")
    (root / "bin").mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), root / "bin")
    for program in "httpd", "sh", "sleep":
        (root / "bin" / program).symlink_to("busybox")
    (root / "index.html").write_text("hello\n")
    run("tar", "-C", root, "-cf", f"{root}.root.tar", ".")
    settings = "-c", 'ENTRYPOINT ["/bin/sleep", "9999"]', "-c", "ENV PATH=/bin"
    run(*PODMAN, "import", *settings, f"{root}.root.tar", name)
    return name
