package history

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

// Filter narrows the history. Its zero value lets everything through.
type Filter struct {
	// Kind is as a person typed it.
	Kind, Name string
	Since      time.Time
}

// ParseFilter reads nothing, KIND, KIND/NAME or KIND NAME.
func ParseFilter(args []string) (Filter, error) {
	if len(args) == 0 {
		return Filter{}, nil
	}
	parts := strings.Split(strings.Join(args, "/"), "/")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) > 2 || slices.Contains(parts, "") || strings.Contains(parts[0], ",") {
		return Filter{}, errors.New("name at most one kind or one object, as KIND or KIND/NAME, with -n for its namespace")
	}
	return Filter{Kind: strings.ToLower(parts[0]), Name: strings.Join(parts[1:], "")}, nil
}

// ParseSince reads an age, a date in UTC, or a time.
func ParseSince(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	if age, err := model.ParseDuration(text); err == nil && age > 0 {
		return now.Add(-time.Duration(age)), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if then, err := time.Parse(layout, text); err == nil && then.After(now) {
			return time.Time{}, fmt.Errorf("--since %s is in the future", text)
		} else if err == nil {
			return then, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since %q: give an age such as 90m, 12h or 7d, a date such as 2026-01-31, or a time such as 2026-01-31T09:00:00Z", text)
}

// names needs no discovery but for short names, since the kind may have gone too. shortFor are the kinds that have Kind as theirs.
func (f Filter) names(object hold.Ref, shortFor []schema.GroupVersionKind) bool {
	if f.Name != "" && f.Name != object.Name {
		return false
	}
	gvk := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind)
	plural, singular := meta.UnsafeGuessKindToResource(gvk)
	resource, group, _ := strings.Cut(f.Kind, ".")
	// As in kubectl, a group may be cut short, or follow a version.
	hasGroup := group == "" || strings.HasPrefix(gvk.Group+".", strings.TrimPrefix(group, gvk.Version+".")+".")
	return f.Kind == "" || hasGroup && (resource == plural.Resource || resource == singular.Resource) ||
		slices.ContainsFunc(shortFor, func(kind schema.GroupVersionKind) bool { return kind.GroupKind() == gvk.GroupKind() })
}

// isRecent is true of a teardown that still goes on, whenever it began.
func (f Filter) isRecent(e *entry) bool { return e.Result == deleting || !e.when().Before(f.Since) }
