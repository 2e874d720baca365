# Removes what a target has left in a node: pinned programs, tc filters, firewall rules and tracked connections.
# The first run notes which rules are the kubelet's and the engine's.
set -eu
own=/run/throughline-rules

if [ ! -d $own ]; then
	# The kubelet adds its rules as it starts.
	for _ in $(seq 300); do
		iptables-save | grep -q '^-A KUBE-FIREWALL' && break
		sleep 0.1
	done
	mkdir $own
	iptables-save >$own/iptables
	ip6tables-save >$own/ip6tables
	nft list tables >$own/tables
fi

mountpoint -q /sys/fs/bpf || mount -t bpf bpf /sys/fs/bpf
find /sys/fs/bpf -mindepth 1 ! -name '*.debug' -delete
rm -rf /var/lib/throughline /etc/cni/net.d/00-0-throughline.conflist
for device in lo eth0; do
	tc qdisc del dev $device clsact 2>/dev/null || true
done

nft list tables | grep -vxFf $own/tables | while read -r table; do nft delete $table; done
for program in iptables ip6tables; do
	$program-save | sed -n 's/^\*.*/&\nCOMMIT/p' | cat - $own/$program | $program-restore --wait
done
conntrack --flush
