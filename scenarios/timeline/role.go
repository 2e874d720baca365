package timeline

// Role is one job that a component of a target does in a cluster.
type Role string

// The roles.
const (
	// ProxyRole implements Services on each node.
	ProxyRole Role = "proxy"
	// PolicyRole enforces NetworkPolicies.
	PolicyRole Role = "policy"
	// GatewayRole implements the Gateway API.
	GatewayRole Role = "gateway"
	// MembersRole keeps the members of NetworkServices in EndpointSlices.
	MembersRole Role = "members"
	// SubsetRole chooses the nodes behind a cloud's load balancers.
	SubsetRole Role = "subset"
)

// NativeOnly labels a timeline that tests Throughline's own custom resources or strategies. It runs for no other implementation.
const NativeOnly = "native-only"

// Long labels a timeline that takes minutes or hours. It runs only if a label filter names that.
const Long = "long"

// Roles lists every role.
func Roles() []Role { return []Role{ProxyRole, PolicyRole, GatewayRole, MembersRole, SubsetRole} }

// Host is the name that stands for the role in actions and faults. It is empty for the proxy, which nodes stand for.
func (r Role) Host() string {
	switch r {
	case ProxyRole:
		return ""
	case SubsetRole:
		return ReservedPrefix + "cloud"
	default:
		return ReservedPrefix + string(r)
	}
}

// Role is the role of the component that steps on the controller apply to.
func (c Controller) Role() Role { return Role(c) }

// Subjects lists the roles that the timeline tests: those of its cloud and its controllers or, with neither, the proxy's.
func (t *Timeline) Subjects() []Role {
	var roles []Role
	if t.Cloud != nil {
		roles = append(roles, SubsetRole)
	}
	for _, c := range t.Controllers {
		roles = append(roles, c.Role())
	}
	if len(roles) == 0 {
		return []Role{ProxyRole}
	}
	return roles
}
