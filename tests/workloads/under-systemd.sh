#!/bin/bash
# As GUEST_INIT of tools/guest: boots systemd on a writable copy of the root, and has it run the
# arguments as a service.
set -euo pipefail

modprobe overlay
mkdir -p /run/boot/{changes,work,root}
root=/run/boot/root
mount -t overlay root -o lowerdir=/,upperdir=/run/boot/changes,workdir=/run/boot/work "$root"
for folder in proc sys dev run; do mount --rbind "/$folder" "$root/$folder"; done
# The files may be those of a container, and the guest is none.
rm -f "$root"/{.dockerenv,etc/fstab,usr/sbin/policy-rc.d}
rm -rf "$root"/etc/systemd/system/*.wants "$root/lib/modules"
ln -s "${MODPROBE_OPTIONS#-d }/lib/modules" "$root/lib/modules"
{ export -p && printf 'cd %q\n' "$PWD" && printf '%q ' "$@"; } >"$root/job"
cat >"$root/etc/systemd/system/job.service" <<UNIT
[Service]
ExecStart=/bin/bash /job
TasksMax=infinity
UNIT
cd "$root"
pivot_root . mnt
umount -l /mnt
exec /lib/systemd/systemd --unit=job.service
