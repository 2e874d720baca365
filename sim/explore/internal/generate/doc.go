// Package generate writes random scenarios. Each family of steps has a file, in which it registers itself.
//
// A seed first picks some of the families and some of the target's features, and
// then uses only those. Timelines that do a few things many times find more
// than timelines that do everything once.
//
// These are the families of moves:
//
//   - Services: create, delete, orphan the slices, create again, and give the address to another Service.
//   - Settings: the type, the families, an external IP, both traffic policies, affinity, source ranges, and another proxy's
//     label.
//   - Ports: add, drop, rename, retarget, and point at other pods. TCP, UDP and SCTP share port numbers.
//   - Slices: add, remove and replace pods, change their conditions or their port, and list one in two slices.
//   - Pods: kill or close a backend, reuse its address, and add and delete host ports.
//   - Traffic: send from pods, backends, nodes and outside hosts, to declared and undeclared ports; stop and resume from the
//     same ports; and use silence, endings, bulk transfers, stray segments, fragments and malformed packets.
//   - The target: restart, crash, stay down, upgrade, roll back, and switch among native generations. On sim, die before the
//     Nth write or have it fail.
//   - The API: hold events back and deliver them in another order, drop them by a relist, and go down.
//   - Nodes: partition, remove, drain or reboot one, give it a firewall, flush its rules, and let its link flap.
//   - The cloud: drain and add nodes, make the cloud's API misbehave, restart the controller, and fail over.
//   - Gateways: add, edit and delete routes, edit grants, listeners and sharded members, and disturb the controllers.
//   - Network policy: add, edit and delete policies, relabel pods and namespaces, delay their events, and stop the controller.
package generate
