package armsim

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"time"
)

var resourceName = regexp.MustCompile(`^[a-zA-Z0-9]([\w.-]{0,78}\w)?$`)

// document is the body of a PUT, with the properties of one kind.
type document[P any] struct {
	Name       string            `json:"name"`
	Location   string            `json:"location"`
	Tags       map[string]string `json:"tags"`
	SKU        struct{ Name string }
	Properties P `json:"properties"`
}

// decodeThen hands a well-formed body to the kind's own rules, which change
// nothing unless they accept it.
func decodeThen[P any](req request, old *resource, apply func(path, document[P]) (*resource, *refusal)) (*resource, *refusal) {
	var doc document[P]
	if err := json.Unmarshal(req.body, &doc); err != nil {
		return nil, badRequest("InvalidRequestContent", "The request content could not be deserialized: %v.", err)
	}
	doc.Location = strings.ToLower(strings.ReplaceAll(doc.Location, " ", ""))
	if req.path.kind == KindRule {
		return apply(req.path, doc)
	}
	if doc.Location == "" {
		return nil, badRequest("LocationRequired", "The location property is required for this definition.")
	}
	if old != nil && old.location != doc.Location {
		return nil, conflict("InvalidResourceLocation", "The resource '%s' already exists in location '%s'.", old.name, old.location)
	}
	if no := checkTags(doc.Tags); no != nil {
		return nil, no
	}
	r, no := apply(req.path, doc)
	if no == nil {
		r.tags = doc.Tags
	}
	return r, no
}

func (s *Simulator) applyBody(req request, old *resource) (*resource, *refusal) {
	switch req.path.kind {
	case KindPublicIP:
		return decodeThen(req, old, s.applyPublicIP)
	case KindNIC:
		return decodeThen(req, old, s.applyNIC)
	case KindSecurityGroup:
		return decodeThen(req, old, s.applySecurityGroup)
	case KindRule:
		return decodeThen(req, old, s.applyRule)
	case KindVM:
		return decodeThen(req, old, s.applyVM)
	}
	return decodeThen(req, old, s.applyDisk)
}

func (s *Simulator) put(w http.ResponseWriter, req request) *refusal {
	old := s.resources[req.path.key()]
	if no := firstOf(checkName(req.path.name), checkPreconditions(req, old), s.checkOverlap(req.path), checkNotDeleting(old)); no != nil {
		return no
	}
	var before resource
	if old != nil {
		before = *old
	}
	r, no := s.applyBody(req, old)
	if no != nil {
		return no
	}

	status, state := http.StatusOK, Updating
	if old == nil {
		status = http.StatusCreated
	}
	switch {
	case r.kind == KindDisk:
		status = http.StatusAccepted
	case r.kind == KindVM && old == nil:
		state = Creating
	}
	op := s.start(r, http.MethodPut, state)
	unchangedIP := r.kind == KindPublicIP && before.state == Succeeded && before.publicIP == r.publicIP && maps.Equal(before.tags, r.tags)
	if op.failure == nil && (r.kind == KindNIC || unchangedIP) {
		s.finish(op)
	}
	if r.kind != KindNIC || op.status == inProgress {
		s.announce(w, req, op, r.kind == KindDisk)
	}
	s.writeResource(w, status, r, "")
	return nil
}

// patchTags replaces the whole set.
func (s *Simulator) patchTags(w http.ResponseWriter, req request) *refusal {
	var patch struct {
		Tags       map[string]string
		Properties map[string]json.RawMessage
	}
	r := s.resources[req.path.key()]
	if r == nil {
		return notFound(req.path)
	}
	if json.Unmarshal(req.body, &patch) != nil || patch.Tags == nil || len(patch.Properties) > 0 || r.kind == KindRule {
		return notModelled("a PATCH of anything but tags")
	}
	if no := firstOf(checkTags(patch.Tags), s.checkOverlap(req.path), checkNotDeleting(r)); no != nil {
		return no
	}
	r.tags = patch.Tags

	// Network answers at once. Compute starts an operation, as for any other update.
	status := http.StatusOK
	if r.kind == KindDisk {
		status = http.StatusAccepted
	}
	if r.kind.isCompute() {
		s.announce(w, req, s.start(r, http.MethodPatch, Updating), r.kind == KindDisk)
	}
	s.touch(r)
	s.writeResource(w, status, r, "")
	return nil
}

func (s *Simulator) delete(w http.ResponseWriter, req request) *refusal {
	r := s.resources[req.path.key()]
	if r == nil {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	if no := firstOf(s.checkUnused(r), s.checkOverlap(req.path)); no != nil {
		return no
	}
	op := r.running
	if op == nil || op.method != http.MethodDelete {
		op = s.start(r, http.MethodDelete, Deleting)
	}
	s.announce(w, req, op, true)

	status := http.StatusAccepted
	if r.kind == KindNIC {
		// Azure gives either. The first is 200, which is easily mistaken for done.
		if s.nicDeletes++; s.nicDeletes%2 == 1 {
			status = http.StatusOK
		}
	}
	w.WriteHeader(status)
	return nil
}

func (s *Simulator) checkUnused(r *resource) *refusal {
	if !s.exists(r.holder) {
		return r.checkNotReserved("")
	}
	switch r.kind {
	case KindNIC:
		return nicInUse(r)
	case KindPublicIP:
		return badRequest("PublicIPAddressCannotBeDeleted", "Public IP address %s can not be deleted since it is still allocated to resource %s.", r.id(), r.holder.configurationID())
	case KindDisk:
		return conflict("OperationNotAllowed", "Disk %s is attached to VM %s.", r.name, r.holder.shoutedID())
	}
	return badRequest("InUseNetworkSecurityGroupCannotBeDeleted", "Network security group %s cannot be deleted because it is in use by %s.", r.id(), r.holder.id())
}

// checkNotReserved lets through the VM, by key, that a NIC is reserved for.
func (r *resource) checkNotReserved(vmKey string) *refusal {
	if time.Now().Before(r.nic.reservedUntil) && r.nic.reservedFor != vmKey {
		return badRequest("NicReservedForAnotherVm", "Nic(s) in request is reserved for another Virtual Machine for 180 seconds. Please provide another nic(s) or retry after 180 seconds. Reserved VM: %s", r.nic.reservedFor)
	}
	return nil
}

func checkNotDeleting(r *resource) *refusal {
	switch {
	case r == nil || r.state != Deleting:
		return nil
	case r.kind.isCompute():
		return conflict("OperationNotAllowed", "The operation is not allowed on '%s' since it is marked for deletion.", r.name)
	}
	return anotherOperation(r)
}

func checkPreconditions(req request, old *resource) *refusal {
	kind, match := req.path.kind, req.Header.Get("If-Match")
	stale := match != "" && (old == nil || match != "*" && match != old.etag)
	present := kind == KindVM && old != nil && req.Header.Get("If-None-Match") == "*"
	if kind == KindRule || kind == KindDisk || !stale && !present {
		return nil
	}
	no := refuse(http.StatusPreconditionFailed, "PreconditionFailed", "The precondition does not hold for resource %s.", req.path.id())
	if kind.isCompute() {
		return no
	}
	return no.withDetail("PreconditionFailedEtagMismatch")
}

func checkName(name string) *refusal {
	if !resourceName.MatchString(name) {
		return badRequest("InvalidResourceName", "Resource name %s is invalid. It has up to 80 word characters, dots and dashes, and begins and ends with a word character.", name)
	}
	return nil
}

func checkTags(tags map[string]string) *refusal {
	if len(tags) > 50 {
		return badRequest("InvalidTag", "A resource has at most 50 tags.")
	}
	for name, value := range tags {
		switch {
		case strings.ContainsAny(name, `<>%&\?/`):
			return badRequest("InvalidTagNameCharacters", "The tag name '%s' has reserved characters.", name)
		case name == "" || len(name) > 512 || len(value) > 256:
			return badRequest("InvalidTag", "The tag '%s' needs a name of 1 to 512 characters and a value of at most 256.", name)
		}
	}
	return nil
}

func firstOf(refusals ...*refusal) *refusal {
	for _, no := range refusals {
		if no != nil {
			return no
		}
	}
	return nil
}
