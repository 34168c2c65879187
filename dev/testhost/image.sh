#!/bin/sh
# Turns a fresh Debian system into the test hosts' image. Runs inside it, once.
set -eu

# A host shares this machine's kernel, so nothing in it may load modules or change kernel settings.
for unit in systemd-sysctl.service systemd-modules-load.service systemd-binfmt.service \
	proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount getty.target console-getty.service \
	systemd-logind.service systemd-pstore.service systemd-random-seed.service \
	sys-kernel-debug.mount sys-kernel-tracing.mount sys-kernel-config.mount sys-fs-fuse-connections.mount \
	dev-hugepages.mount apt-daily.timer apt-daily-upgrade.timer fstrim.timer e2scrub_all.timer dpkg-db-backup.timer; do
	ln -sf /dev/null "/etc/systemd/system/$unit"
done

cat >/sbin/testhost-init <<'END'
#!/bin/sh
set -e
# Only the network's kernel settings are the host's own. The rest become read-only, and plain files
# stand in for those that the kubelet insists on.
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
mkdir /run/sysctl
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	file=/run/sysctl/$(basename "${setting%=*}")
	echo "${setting#*=}" >"$file"
	mount --bind "$file" "/proc/sys/${setting%=*}"
done
ln -sf /dev/null /dev/kmsg
mount --make-rshared /
[ -e /etc/ssh/ssh_host_ed25519_key ] || ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
exec /lib/systemd/systemd
END
chmod +x /sbin/testhost-init
rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id

# Without CAP_SYS_RESOURCE, containerd may not lower a process's OOM score.
cat >/etc/containerd/config.toml <<'END'
version = 2

[plugins."io.containerd.grpc.v1.cri"]
  restrict_oom_score_adj = true
END

# The disk is the developer's, and how full it is says nothing about the host.
cat >/etc/default/kubelet <<'END'
KUBELET_EXTRA_ARGS=--eviction-hard=memory.available<1Mi --image-gc-high-threshold=100
END

# The hosts' only package source, as a site with no internet would have.
mkdir -p /srv/packages
cd /srv/packages
apt-get -o APT::Sandbox::User=root download containerd runc containernetworking-plugins keepalived
for package in *.deb; do
	dpkg-deb --field "$package"
	printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$package" "$(stat -c %s "$package")" "$(sha256sum "$package" | cut -d' ' -f1)"
done >Packages
rm -f /etc/apt/sources.list.d/*
echo 'deb [trusted=yes] file:/srv/packages ./' >/etc/apt/sources.list

# The layer under every container image: a shell, the C library, ip, bridge, nft and iptables.
layer=$(mktemp -d)
chmod 755 "$layer"
mkdir -p "$layer/usr/bin" "$layer/usr/sbin" "$layer/usr/lib" "$layer/usr/lib64" "$layer/etc" "$layer/run" "$layer/var"
mkdir -m 1777 "$layer/tmp"
for dir in bin sbin lib lib64; do ln -s "usr/$dir" "$layer/$dir"; done
ln -s ../run "$layer/var/run"
programs="/usr/bin/ip /usr/sbin/bridge /usr/sbin/nft /usr/sbin/xtables-nft-multi $(ls /usr/lib/*/xtables/*.so /usr/lib/*/libresolv.so.2 /usr/lib/*/libpthread.so.0)"
for file in $programs $(ldd $programs | grep -v ':$' | grep -o '/[^ ]*' | sort -u); do
	mkdir -p "$layer/$(dirname "$file")"
	cp -L "$file" "$layer/$file"
done
for name in iptables iptables-save iptables-restore ip6tables ip6tables-save ip6tables-restore; do
	ln -s xtables-nft-multi "$layer/usr/sbin/$name"
done
cp /bin/busybox "$layer/usr/bin/"
for name in $(busybox --list); do
	[ -e "$layer/usr/bin/$name" ] || ln -s busybox "$layer/usr/bin/$name"
done
cp /etc/protocols "$layer/etc/"
tar -cf /srv/base-layer.tar -C "$layer" .
rm -r "$layer"
