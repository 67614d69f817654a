package plan

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	gateDataLoss = "data-loss"
	gateBlocked  = "blocked"
	gateUnknown  = "unknown"
)

// The values of --cascade and --fail-on.
var (
	Cascades = []string{"background", "foreground", "orphan"}
	Gates    = []string{gateDataLoss, gateBlocked, gateUnknown}
)

// ParseCascade also takes the booleans that kubectl still does.
func ParseCascade(given string) (metav1.DeletionPropagation, error) {
	switch strings.ToLower(strings.TrimSpace(given)) {
	case "background", "true":
		return metav1.DeletePropagationBackground, nil
	case "foreground":
		return metav1.DeletePropagationForeground, nil
	case "orphan", "false":
		return metav1.DeletePropagationOrphan, nil
	}
	return "", fmt.Errorf("--cascade %q: choose one of %s", given, strings.Join(Cascades, ", "))
}

// ParseGates refuses an empty list, since a gate that an unset variable has opened would pass everything.
func ParseGates(given []string) (gates []string, err error) {
	for _, gate := range strings.Fields(strings.ToLower(strings.Join(given, " "))) {
		if !slices.Contains(Gates, gate) {
			return nil, fmt.Errorf("--fail-on %q: choose among %s", gate, strings.Join(Gates, ", "))
		}
		gates = append(gates, gate)
	}
	if len(gates) == 0 {
		return nil, fmt.Errorf("--fail-on is empty: choose among %s", strings.Join(Gates, ", "))
	}
	return gates, nil
}
