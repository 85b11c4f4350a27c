# Runs as process 1 of a node's new namespaces: mounts what the node needs, and becomes its systemd.
# Usage: boot.sh ROOT KUBERNETES_PREFIX CGROUP_FOLDER...
set -eu
cd "$1"
kubernetes=$2
shift 2
for folder; do echo 0 >"$folder/cgroup.procs"; done

bind() {
  mkdir -p "$1" "$2"
  mount --bind "$1" "$2"
}
memory() {
  mkdir -p "$1"
  mount -t tmpfs -o "mode=${2:-755}" node "$1"
}

bind "$kubernetes" opt/kubernetes
mount -o remount,bind,ro opt/kubernetes
for folder in dev run var/lib/containerd var/lib/kubelet; do memory "$folder"; done
memory tmp 1777
mkdir -p home/ops run/sshd
chown 1000:1000 home/ops
for device in null:3 kmsg:3 zero:5 full:7 random:8 urandom:9; do
  mknod -m 666 "dev/${device%:*}" c 1 "${device#*:}"
done
mknod -m 666 dev/tty c 5 0
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666 node dev/pts
ln -s pts/ptmx dev/ptmx

# Kernel settings are shared with the real machine, so they are read-only here, but for the network's.
# The kubelet insists on some values: it is shown files that have them.
mount -t proc node proc
mount --bind proc/sys proc/sys
mount --bind proc/sys/net proc/sys/net
mount -o remount,bind,ro proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p var/lib/lab)
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "proc/sys/${setting%=*}"
done
mount -t sysfs -o ro node sys
bind var/lib/lab/pci sys/bus/pci/devices
bind var/lib/lab/module sys/module

# The same cgroup hierarchies as the machine has, each rooted at the node's own folder.
if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
  unshare --cgroup mount -t cgroup2 node sys/fs/cgroup
else
  memory sys/fs/cgroup
  grep -E '^\S+ /sys/fs/cgroup/\S+ cgroup2? ' /proc/mounts | while read -r _ folder type options _; do
    mkdir ".$folder"
    options=$(echo "$options" | sed 's/,release_agent=[^,]*//')
    unshare --cgroup mount -t "$type" -o "$options" node ".$folder"
  done
fi

mkdir -p mnt
pivot_root . mnt
hash -r
export PATH=/usr/sbin:/usr/bin
umount -l /mnt
mount --make-rshared /
exec env -i container=lab unshare --cgroup /lib/systemd/systemd --unit=multi-user.target --log-target=null
