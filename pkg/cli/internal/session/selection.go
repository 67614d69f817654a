package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/manifest"
)

// MaxObjects is how many objects one command takes.
const MaxObjects = 1000

var errTooMany = fmt.Errorf("that is more than the %d objects that one command takes; narrow it down, or split it over several commands", MaxObjects)

// Selection is which objects a person means. It has one of Targets, Kinds and Manifests.
type Selection struct {
	Targets []Target
	// Kinds are listed.
	Kinds     []string
	Manifests *manifest.Contents
	// Labels narrow Kinds or Manifests down, unless they are nil.
	Labels        labels.Selector
	AllNamespaces bool
	// OnlyHeld narrows Kinds down to the objects that are terminating or on which a chain has a hold.
	OnlyHeld bool
}

// ParseArguments reads kubectl's forms: KIND/NAME..., KIND[,KIND] NAME... and KIND[,KIND].
func ParseArguments(args []string) (Selection, error) {
	var s Selection
	if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "/") }) {
		for _, arg := range args {
			target, err := ParseTarget([]string{arg})
			if err != nil {
				return Selection{}, fmt.Errorf("%q is not KIND/NAME; write every object that way, or give one KIND and then names, with -n for the namespace", arg)
			}
			s.Targets = append(s.Targets, target)
		}
		return s, nil
	}
	if len(args) == 0 {
		return s, nil
	}

	for kind := range strings.SplitSeq(strings.ToLower(args[0]), ",") {
		if kind = strings.TrimSpace(kind); kind == "" {
			return Selection{}, fmt.Errorf("%q has an empty kind; write several as KIND,KIND with no space", args[0])
		}
		if len(args) == 1 {
			s.Kinds = append(s.Kinds, kind)
		}
		for _, name := range args[1:] {
			if name = strings.TrimSpace(name); name == "" {
				return Selection{}, errors.New("a name is empty; is a variable unset?")
			}
			s.Targets = append(s.Targets, Target{kind: kind, name: name})
		}
	}
	return s, nil
}

// Check refuses what does not go together, and too many objects. It needs no server.
func (s Selection) Check() error {
	named := len(s.Targets) > 0
	switch {
	case s.Manifests == nil && !named && len(s.Kinds) == 0:
		return errors.New("say which objects: KIND/NAME, KIND NAME, KIND with -l or -A, or -f FILE")
	case s.Manifests != nil && (named || len(s.Kinds) > 0):
		return errors.New("give either -f or arguments; for several files, repeat -f or give their folder")
	case s.Manifests != nil && s.AllNamespaces:
		return errors.New("-A does not go with -f, since a manifest names its objects in one namespace each")
	case named && s.Labels != nil:
		return errors.New("give either names or -l")
	case named && s.AllNamespaces:
		return errors.New("a name cannot be looked up in all namespaces; give -n in place of -A, or leave the name out")
	case len(s.Targets) > MaxObjects || len(s.entries()) > MaxObjects:
		return errTooMany
	}
	return nil
}

// entries are the manifests that Labels match. As in kubectl delete, the labels in the file count.
func (s Selection) entries() []manifest.Entry {
	if s.Manifests == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Manifests.Entries), func(e manifest.Entry) bool { return s.Labels != nil && !s.Labels.Matches(e.Labels) })
}
