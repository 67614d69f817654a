package session

import (
	"slices"
	"strings"

	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
)

// Argument is the KIND/NAME that resolves to the object, here and in kubectl.
func (s *Session) Argument(ref hold.Ref) string {
	return strings.ToLower(s.KindName(kube.GroupKind(ref))) + "/" + ref.Name
}

// Holdfast suggests one of our commands on an object.
func (s *Session) Holdfast(verb string, ref hold.Ref, more ...string) screen.Command {
	return s.suggest(s.program+" "+verb, s.locate(ref), more)
}

// Kubectl suggests a kubectl command on an object.
func (s *Session) Kubectl(verb string, ref hold.Ref, more ...string) screen.Command {
	return s.suggest("kubectl "+verb, s.locate(ref), more)
}

// Command suggests one of our commands that names no object.
func (s *Session) Command(verb string, more ...string) screen.Command {
	return s.suggest(s.program+" "+verb, nil, more)
}

// KubectlCommand suggests a kubectl command that names no object.
func (s *Session) KubectlCommand(verb string, more ...string) screen.Command {
	return s.suggest("kubectl "+verb, nil, more)
}

func (s *Session) suggest(start string, object, more []string) screen.Command {
	return slices.Concat([]string{start}, object, more, s.repeated)
}

func (s *Session) locate(ref hold.Ref) []string {
	parts := []string{screen.Quote(s.Argument(ref))}
	if ref.Namespace != "" {
		parts = append(parts, screen.Flag("-n", ref.Namespace))
	}
	return parts
}
