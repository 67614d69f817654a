package armsim

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/holdfast-operator/holdfast/integration/harness"
)

var quoted = regexp.MustCompile("`([^`]+)`")

// DocumentedRole returns the actions in the table under "Permissions" in docs/bastion.md.
var DocumentedRole = sync.OnceValue(func() (actions []string) {
	page, err := os.ReadFile(harness.Path("docs", "bastion.md"))
	_, section, _ := strings.Cut(string(page), "\n## Permissions\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if cells := strings.Split(line, "|"); strings.HasPrefix(line, "| `") {
			for _, action := range quoted.FindAllStringSubmatch(cells[2], -1) {
				actions = append(actions, strings.Trim(cells[1], " `")+"/"+action[1])
			}
		}
	}
	if len(actions) == 0 {
		panic(fmt.Sprintf("armsim: docs/bastion.md has no table of permissions (error: %v)", err))
	}
	return actions
})

// role is what every principal may do in its subscriptions. Azure ignores the case of actions.
type role struct {
	actions      []string
	used, denied map[string]bool
}

func (r role) allows(action string) bool {
	allowed := slices.Contains(r.actions, "*") || containsFold(r.actions, action)
	if allowed {
		r.used[strings.ToLower(action)] = true
	} else {
		r.denied[action] = true
	}
	return allowed
}

// check follows ARM, which looks at the call's own action first and then at what its body refers to.
func (r role) check(client string, needs []permission) *refusal {
	own := needs[0]
	if !r.allows(own.action) {
		return refuse(http.StatusForbidden, "AuthorizationFailed",
			"The client '%s' does not have authorization to perform action '%s' over scope '%s'.", client, own.action, own.scope)
	}
	for _, linked := range needs[1:] {
		if !r.allows(linked.action) {
			return refuse(http.StatusForbidden, "LinkedAuthorizationFailed",
				"The client '%s' has permission to perform action '%s' on scope '%s'; however, it does not have permission to perform action '%s' on the linked scope(s) '%s'.",
				client, own.action, own.scope, linked.action, linked.scope)
		}
	}
	return nil
}

// CheckRole names the actions that calls have lacked since it was last called.
func (s *Simulator) CheckRole() error {
	defer s.enter()()
	defer clear(s.role.denied)
	if len(s.role.denied) == 0 {
		return nil
	}
	return errors.New("the Azure role lacks " + strings.Join(slices.Sorted(maps.Keys(s.role.denied)), ", "))
}

// UnusedActions returns those of the role that no call to any of the simulators has needed.
func UnusedActions(actions []string, simulators ...*Simulator) []string {
	unused := slices.Clone(actions)
	for _, s := range simulators {
		leave := s.enter()
		unused = slices.DeleteFunc(unused, func(action string) bool { return s.role.used[strings.ToLower(action)] })
		leave()
	}
	return unused
}
