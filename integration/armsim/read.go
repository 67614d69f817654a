package armsim

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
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

// listAll answers with one page of a kind's resources in a subscription. Compute gives their groups in upper case here.
func (s *Simulator) listAll(w http.ResponseWriter, r *http.Request, subscription string, kind Kind) *refusal {
	const token = "$skiptoken"
	query, items, page := r.URL.Query(), []object{}, object{}
	for _, key := range slices.Sorted(maps.Keys(s.resources)) {
		found := s.resources[key]
		if found.kind != kind || !strings.EqualFold(found.subscription, subscription) || key < query.Get(token) {
			continue
		}
		if len(items) == cmp.Or(s.config.PageSize, 50) {
			query.Set(token, key)
			page["nextLink"] = (&url.URL{Scheme: "https", Host: r.Host, Path: r.URL.Path, RawQuery: query.Encode()}).String()
			break
		}
		if items = append(items, s.render(found, "")); kind.isCompute() {
			items[len(items)-1]["id"] = found.shoutedID()
		}
	}
	page["value"] = items
	writeJSON(w, http.StatusOK, page)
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

	if r.kind.isCompute() {
		properties["timeCreated"] = r.created.UTC().Format(time.RFC3339Nano)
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
