package kit

// quick names the scenarios with that label. Together they put every rule to the test, and catch every saboteur.
var quick = []string{
	"connection/bulk", "connection/endings", "connection/idle", "connection/idle-through-restart", "connection/strays",
	"node/proxy-health", "node/reboot",
	"packet/every-size", "packet/fragments", "packet/icmp-errors", "packet/malformed", "packet/path-mtu", "packet/zero-checksum",
	"protocol/tcp-and-udp-on-one-port",
	"restart/crash", "restart/graceful", "restart/service-deleted-while-down",
	"service/affinity-everywhere", "service/change-target-port", "service/cluster-ip", "service/dual-stack", "service/even-shares",
	"service/even-shares-from-outside", "service/external-local", "service/external-name", "service/hairpin", "service/health-check", "service/internal-local",
	"service/ip-mode-proxy", "service/no-backend", "service/no-leaks", "service/node-client", "service/publish-not-ready", "service/same-zone",
	"service/source-ranges", "service/undeclared",
	"slices/backend-replaced", "slices/connection-drains", "slices/terminating", "slices/terminating-everywhere", "slices/unready",
	"udp/backend-removed",
	"upgrade/service-made-on-new-build",
	"capacity/backends-full",
	"gateway/denial-tells-nothing", "gateway/http-grant-revoked", "gateway/http-routes-late", "gateway/https-rotation", "gateway/invalid-share", "gateway/tcp-and-udp-listeners",
	"members/pruned-while-down",
	"policy/malformed", "policy/new-pod-is-isolated", "policy/sharer-deleted",
	"subset/node-fails",
}
