package armsim

import (
	"net/http"
	"strings"
)

func (s *Simulator) get(w http.ResponseWriter, req request) *refusal {
	r := s.resources[req.path.key()]
	switch {
	case r == nil:
		return notFound(req.path)
	case req.instanceView:
		writeJSON(w, http.StatusOK, r.instanceView())
	default:
		s.writeResource(w, http.StatusOK, r, req.URL.Query().Get("$expand"))
	}
	return nil
}

func (s *Simulator) list(w http.ResponseWriter, p path) *refusal {
	writeJSON(w, http.StatusOK, object{"value": s.renderChildren(s.resources[p.parentPath().key()], p.kind)})
	return nil
}

func (s *Simulator) writeResource(w http.ResponseWriter, status int, r *resource, expand string) {
	if etag := r.versioned().etag; etag != "" {
		w.Header().Set("ETag", etag)
	}
	writeJSON(w, status, s.render(r, expand))
}

func (s *Simulator) renderChildren(parent *resource, kind Kind) []object {
	children := []object{}
	for _, child := range parent.children {
		if child.kind == kind {
			children = append(children, s.render(child, ""))
		}
	}
	return children
}

func (s *Simulator) render(r *resource, expand string) object {
	properties := object{"provisioningState": r.state}
	body := object{"id": r.id(), "name": r.name, "type": r.kind.fullType(), "properties": properties}
	if r.parentName == "" {
		body["location"] = r.location
	}
	if len(r.tags) > 0 {
		body["tags"] = r.tags
	}
	if etag := r.versioned().etag; etag != "" {
		body["etag"] = etag
	}

	switch r.kind {
	case KindVirtualNetwork:
		properties["subnets"] = s.renderChildren(r, KindSubnet)
	case KindSubnet:
		properties["addressPrefix"] = r.subnet.prefix
		if s.exists(r.subnet.securityGroup) {
			properties["networkSecurityGroup"] = reference{r.subnet.securityGroup.id()}
		}
	case KindSecurityGroup:
		properties["securityRules"] = s.renderChildren(r, KindRule)
		if r.running == nil && r.busy() {
			properties["provisioningState"] = Updating
		}
	case KindRule:
		body["properties"] = r.rule.rendered(r.state)
	case KindPublicIP:
		body["sku"] = object{"name": r.publicIP.sku, "tier": "Regional"}
		r.renderPublicIP(properties)
	case KindNIC:
		r.renderNIC(properties)
	case KindVM:
		r.renderVM(properties, strings.ToLower(expand))
	case KindDisk:
		body["id"] = r.shoutedID()
		properties["diskSizeGB"], properties["diskState"] = r.diskGB, "Unattached"
		if r.holder != nil {
			body["managedBy"], properties["diskState"] = r.holder.shoutedID(), "Attached"
		}
	}
	return body
}
