#!/usr/bin/env bash
# Runs the agent's limit tests on a real kernel with cgroup v2, whichever version this machine has. The kernel is
# Debian's, and boots in a QEMU guest that has no network and sees this machine's files read-only.
set -euo pipefail
cd "$(dirname "$0")/../.."
PATH=$PATH:/usr/sbin:/sbin

if ! hash qemu-system-x86_64 busybox cpio depmod mkfs.ext4 apt-get; then
  echo "This needs Debian on x86-64, with qemu-system-x86, busybox-static, cpio, kmod and e2fsprogs." >&2
  exit 2
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The kernel's package is unpacked, and never installed.
kernel=$PWD/.tools/kernel
if [ ! -d "$kernel" ]; then
  package=$(apt-cache depends linux-image-amd64 | grep -o -m 1 'linux-image-[0-9].*')
  (cd "$work" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$package")
  dpkg-deb --extract "$work"/*.deb "$work/kernel"
  [ -e "$work/kernel/lib" ] || ln -s usr/lib "$work/kernel/lib"
  depmod --basedir "$work/kernel" "${package#linux-image-}"
  mkdir -p .tools
  mv "$work/kernel" "$kernel"
fi
release=$(ls "$kernel/lib/modules")

# The guest's first file system holds BusyBox, the drivers for its two disks, and the command to run.
mkdir "$work/initramfs"
cp "$(command -v busybox)" scripts/cgroup-v2/init "$work/initramfs"
modprobe --dirname "$kernel" --set-version "$release" --show-depends --all \
  virtio_pci virtio_blk 9pnet_virtio 9p crc32c_generic ext4 | grep '^insmod' >"$work/modules" || true
while read -r _ module _; do
  cp -n "$module" "$work/initramfs" || true
  basename "$module"
done <"$work/modules" >"$work/initramfs/modules"
printf 'cd %q && PATH=%q exec node node_modules/vitest/vitest.mjs run %s' \
  "$PWD" "$(dirname "$(command -v node)"):/usr/bin:/bin" \
  "--configLoader=runner --no-cache --reporter=verbose test/agent/limits.test.ts -t cgroup" >"$work/initramfs/command"
(cd "$work/initramfs" && ls | cpio --create --format=newc --quiet) >"$work/initrd"

# Temporary files go to a real disk, so that they make page cache and not shared memory.
mkfs.ext4 -q "$work/disk" 2G >/dev/null

qemu-system-x86_64 -nographic -no-reboot -nic none -m 3G -smp 2 \
  -kernel "$kernel/boot/vmlinuz-$release" -initrd "$work/initrd" -append "console=ttyS0 quiet panic=-1 loglevel=1" \
  -drive "file=$work/disk,format=raw,if=virtio" \
  -virtfs local,path=/,mount_tag=machine,readonly=on,security_model=none,multidevs=remap </dev/null |
  sed -u -n '/^Linux .* with cgroup v2/,$p' | tee "$work/console"
grep -q "^The tests exited with 0" "$work/console"
