package armsim

import (
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// State is a provisioning state.
type State string

// The provisioning states.
const (
	Creating  State = "Creating"
	Updating  State = "Updating"
	Deleting  State = "Deleting"
	Succeeded State = "Succeeded"
	Failed    State = "Failed"
)

type resource struct {
	path
	location string
	tags     map[string]string
	state    State
	etag     string
	version  int
	created  time.Time
	running  *operation
	failure  *refusal // why the state is Failed
	// provisioned is set once a PUT has succeeded.
	provisioned bool

	parent   *resource
	children []*resource
	// holder uses this resource and so keeps it from being deleted: the NIC of an
	// IP, the VM of a NIC or a disk, a subnet of a security group.
	holder *resource

	// Of the rest, only the field of the resource's kind is used.
	publicIP publicIP
	nic      nic
	subnet   subnet
	rule     ruleProperties
	vm       vm
	diskGB   int
}

type publicIP struct {
	sku, allocation string
	address         netip.Addr
}

type nic struct {
	configuration    string
	allocation       string
	subnet, publicIP *resource
	address          netip.Addr
	reservedFor      string // a VM's key
	reservedUntil    time.Time
}

type subnet struct {
	prefix        netip.Prefix
	securityGroup *resource
	used          map[netip.Addr]bool
}

type vm struct {
	spec      vmProperties
	nic, disk *resource
}

// ensure returns the resource at a path, adding it below its parent if it is new.
func (s *Simulator) ensure(p path, location string) *resource {
	if r, ok := s.resources[p.key()]; ok {
		return r
	}
	r := &resource{path: p, location: location, state: Succeeded, created: time.Now()}
	if p.kind != KindGroup {
		r.parent = s.resources[p.parentPath().key()]
		r.parent.children = append(r.parent.children, r)
		r.subscription, r.group = r.parent.subscription, r.parent.group
	}
	s.resources[p.key()] = r
	s.touch(r)
	return r
}

func (s *Simulator) exists(r *resource) bool { return r != nil && s.resources[r.key()] == r }

// lookup resolves a reference to a resource of one kind.
func (s *Simulator) lookup(kind Kind, id string) *resource {
	if r := s.resources[strings.ToLower(id)]; r != nil && r.kind == kind {
		return r
	}
	return nil
}

// remove takes a resource away with all below it, and frees what it held.
func (s *Simulator) remove(r *resource) {
	if !s.exists(r) {
		return
	}
	for _, child := range slices.Clone(r.children) {
		s.remove(child)
	}
	s.supersede(r)
	delete(s.resources, r.key())
	if r.parent != nil {
		r.parent.children = slices.DeleteFunc(r.parent.children, func(c *resource) bool { return c == r })
	}
	s.touch(r)
	switch r.kind {
	case KindNIC:
		r.releaseAddresses()
	case KindVM:
		s.releaseParts(r)
	}
}

// versioned is the resource whose etag r has: rules share their group's.
func (r *resource) versioned() *resource {
	if r.kind == KindRule {
		return r.parent
	}
	return r
}

func (s *Simulator) touch(r *resource) {
	r = r.versioned()
	switch r.kind {
	case KindVM:
		r.etag = strconv.Quote(strconv.Itoa(r.version))
	case KindDisk, KindGroup:
	default:
		r.etag = `W/"` + s.newUUID() + `"`
	}
}

// busy says whether an operation runs on r or, for a security group, on a rule.
func (r *resource) busy() bool {
	return r.running != nil || r.kind == KindSecurityGroup && slices.ContainsFunc(r.children, (*resource).busy)
}

func (s *Simulator) checkParents(p path) *refusal {
	for _, above := range []path{groupPath(p.subscription, p.group), p.parentPath()} {
		if s.resources[above.key()] == nil {
			return notFound(above)
		}
	}
	return nil
}

func notFound(p path) *refusal {
	switch {
	case p.kind == KindGroup:
		return refuse(http.StatusNotFound, "ResourceGroupNotFound", "Resource group '%s' could not be found.", p.group)
	case p.parentName != "":
		return refuse(http.StatusNotFound, "NotFound", "Resource %s not found.", p.id())
	}
	return refuse(http.StatusNotFound, "ResourceNotFound", "The Resource '%s/%s' under resource group '%s' was not found.", p.kind.fullType(), p.name, p.group)
}
