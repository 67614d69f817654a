package armsim

import (
	"encoding/json"
	"net/http"
	"strings"
)

// permission is an action of Azure's role-based access control, and the id that it is asked for.
type permission struct{ action, scope string }

var verbs = map[string]string{http.MethodPut: "write", http.MethodPatch: "write", http.MethodDelete: "delete"}

// permissionsFor returns what a call needs: its own action, and then those on the resources that its body links.
func permissionsFor(r *http.Request, body []byte) []permission {
	verb, writes := verbs[r.Method]
	if !writes {
		verb = "read"
	}
	needs := []permission{{typeOf(r.URL.Path) + "/" + verb, r.URL.Path}}
	link := func(id, action string) {
		if id != "" {
			needs = append(needs, permission{typeOf(id) + "/" + action, id})
		}
	}

	var doc document[struct {
		nicProperties
		vmProperties
	}]
	_ = json.Unmarshal(body, &doc) // the resource's own rules refuse a broken body
	for _, config := range doc.Properties.IPConfigurations {
		link(config.Properties.Subnet.ID, "join/action")
		if ip := config.Properties.PublicIPAddress; ip != nil {
			link(ip.ID, "join/action")
		}
	}
	for _, nic := range doc.Properties.NetworkProfile.NetworkInterfaces {
		link(nic.ID, "join/action")
	}
	link(doc.Properties.StorageProfile.ImageReference.ID, "read")
	return needs
}

// typeOf drops the names from an id: after the namespace, types and names take turns.
func typeOf(id string) string {
	const marker = "/providers/"
	start := strings.Index(strings.ToLower(id), marker)
	if start < 0 {
		return "Microsoft.Resources/subscriptions/resourceGroups"
	}
	segments := strings.Split(id[start+len(marker):], "/")
	kind := segments[0]
	for i := 1; i < len(segments); i += 2 {
		kind += "/" + segments[i]
	}
	return kind
}
