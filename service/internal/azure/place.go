package azure

import (
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Place is where a bastion's parts are. With credentials, it is all that a teardown needs.
type Place struct {
	Cloud                        Cloud
	Subscription, Region         string
	ResourceGroup, SecurityGroup string
}

// Kind is a type of Azure resource.
type Kind string

// The kinds.
const (
	PublicIP      Kind = "PublicIPAddress"
	NIC           Kind = "NetworkInterface"
	VM            Kind = "VirtualMachine"
	Disk          Kind = "Disk"
	SecurityRule  Kind = "SecurityRule"
	securityGroup Kind = "NetworkSecurityGroup"
)

type kindInfo struct{ noun, namespace, collection string }

func (k kindInfo) service() string { return strings.ToLower(k.namespace) }

var kinds = map[Kind]kindInfo{
	PublicIP:      {"public IP", "Network", "publicIPAddresses"},
	NIC:           {"network interface", "Network", "networkInterfaces"},
	VM:            {"virtual machine", "Compute", "virtualMachines"},
	Disk:          {"disk", "Compute", "disks"},
	SecurityRule:  {"security rule", "Network", "securityRules"},
	securityGroup: {"security group", "Network", "networkSecurityGroups"},
}

// Part names a resource, without reading it. In a place that is not known, its id is its name.
func (p Place) Part(kind Kind, name string) Part {
	part, info := Part{Kind: kind, Name: name, ID: name}, kinds[kind]
	switch {
	case p.ResourceGroup == "":
	case kind == SecurityRule:
		part.ID = p.Part(securityGroup, p.SecurityGroup).ID + "/" + info.collection + "/" + name
	default:
		part.ID = p.providers(p.ResourceGroup) + info.namespace + "/" + info.collection + "/" + name
	}
	return part
}

// SubnetID is the id of a subnet, whose network may be in another group.
func (p Place) SubnetID(group, network, subnet string) string {
	return p.providers(group) + "Network/virtualNetworks/" + network + "/subnets/" + subnet
}

func (p Place) providers(group string) string {
	return "/subscriptions/" + p.Subscription + "/resourceGroups/" + group + "/providers/Microsoft."
}

// Part is a resource as one read found it.
type Part struct {
	Kind     Kind
	Name, ID string

	Exists bool
	Region string
	Tags   map[string]string
	// UsedBy is the id of what keeps it from being deleted.
	UsedBy string
	// Address is that of a public IP or a NIC.
	Address string
	// SubnetID and PublicIPID are a NIC's.
	SubnetID, PublicIPID string
	Rule                 Rule

	state string
}

// Failed reports that the last operation on it failed.
func (p Part) Failed() bool { return strings.EqualFold(p.state, "Failed") }

// Deleting reports that Azure is removing it.
func (p Part) Deleting() bool { return strings.EqualFold(p.state, "Deleting") }

// Succeeded reports that no operation runs on it, and that the last one went well.
func (p Part) Succeeded() bool { return strings.EqualFold(p.state, "Succeeded") }

func (p Part) changing() bool {
	return p.Exists && !p.Succeeded() && !p.Failed() && !strings.EqualFold(p.state, "Canceled")
}

// Tag returns a tag's value. Azure ignores case in the names of tags.
func (p Part) Tag(name string) string {
	for key, value := range p.Tags {
		if strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// Covers reports whether an id is this part's, or that of something inside it.
func (p Part) Covers(id string) bool {
	return strings.HasPrefix(strings.ToLower(id)+"/", strings.ToLower(p.ID)+"/")
}

// Ref refers to it in holds and plans.
func (p Part) Ref() hold.Ref { return hold.Ref{Kind: string(p.Kind), Name: p.ID} }

func (p Part) title() string { return kinds[p.Kind].noun + " " + p.Name }
