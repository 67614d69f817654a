package armsim

import "strings"

// Kind is a resource type, spelled as in a resource's id.
type Kind string

// The kinds that the simulator knows.
const (
	KindGroup          Kind = "resourceGroups"
	KindVirtualNetwork Kind = "virtualNetworks"
	KindSubnet         Kind = "subnets"
	KindSecurityGroup  Kind = "networkSecurityGroups"
	KindRule           Kind = "securityRules"
	KindPublicIP       Kind = "publicIPAddresses"
	KindNIC            Kind = "networkInterfaces"
	KindVM             Kind = "virtualMachines"
	KindDisk           Kind = "disks"
)

var (
	providedKinds = []Kind{KindVirtualNetwork, KindSubnet, KindSecurityGroup, KindRule, KindPublicIP, KindNIC, KindVM, KindDisk}
	parentKinds   = map[Kind]Kind{KindSubnet: KindVirtualNetwork, KindRule: KindSecurityGroup}
)

func (k Kind) isCompute() bool { return k == KindVM || k == KindDisk }

func (k Kind) namespace() string {
	switch {
	case k == KindGroup:
		return "Microsoft.Resources"
	case k.isCompute():
		return "Microsoft.Compute"
	}
	return "Microsoft.Network"
}

func (k Kind) fullType() string {
	if parent, ok := parentKinds[k]; ok {
		return parent.fullType() + "/" + string(k)
	}
	return k.namespace() + "/" + string(k)
}

// path is a parsed resource id. One without a name is a collection.
type path struct {
	subscription, group string
	kind                Kind
	parentName, name    string
}

func groupPath(subscription, group string) path {
	return path{subscription: subscription, group: group, kind: KindGroup, name: group}
}

func parsePath(id string) (path, bool) {
	parts := strings.Split(strings.TrimPrefix(id, "/"), "/")
	if len(parts) < 4 || !strings.EqualFold(parts[0], "subscriptions") || !strings.EqualFold(parts[2], "resourceGroups") {
		return path{}, false
	}
	if len(parts) == 4 {
		return groupPath(parts[1], parts[3]), true
	}
	// What follows the namespace is: type, name, child type, child name.
	parts = append(parts, make([]string, 6)...)
	for _, kind := range providedKinds {
		p := path{subscription: parts[1], group: parts[3], kind: kind, name: parts[7]}
		if _, isChild := parentKinds[kind]; isChild {
			p.parentName, p.name = parts[7], parts[9]
		}
		if strings.EqualFold(p.id(), id) {
			return p, true
		}
	}
	return path{}, false
}

func (p path) id() string {
	if p.kind == KindGroup {
		return "/subscriptions/" + p.subscription + "/resourceGroups/" + p.group
	}
	prefix := p.parentPath().id()
	if p.parentName == "" {
		prefix += "/providers/" + p.kind.namespace()
	}
	return strings.TrimSuffix(prefix+"/"+string(p.kind)+"/"+p.name, "/")
}

func (p path) key() string { return strings.ToLower(p.id()) }

// shoutedID has the group in upper case, as compute often returns it.
func (p path) shoutedID() string {
	p.group = strings.ToUpper(p.group)
	return p.id()
}

func (p path) parentPath() path {
	if p.parentName == "" {
		return groupPath(p.subscription, p.group)
	}
	return p.sibling(parentKinds[p.kind], p.parentName)
}

// sibling is a top-level resource in the same group.
func (p path) sibling(kind Kind, name string) path {
	return path{subscription: p.subscription, group: p.group, kind: kind, name: name}
}

func (p path) child(kind Kind, name string) path {
	return path{subscription: p.subscription, group: p.group, kind: kind, parentName: p.name, name: name}
}
