#!/bin/sh
# Starts CoreDNS without the two options of kubeadm's Corefile that the pinned version does not know.
set -e
grep -v '^ *disable ' /etc/coredns/Corefile >/dev/shm/Corefile
exec /usr/local/bin/coredns -conf /dev/shm/Corefile
