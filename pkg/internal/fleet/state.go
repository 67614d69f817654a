package fleet

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// Service says whether a deployment is working on an object.
type Service = string

// The kinds of service.
const (
	Served      Service = "Served"
	Unserved    Service = "Unserved"
	HandingOver Service = "HandingOver"
	Unknown     Service = "Unknown"
)

// The states of a step.
const (
	StepDone = "done"
	// StepPassed is done, or skipped because a Setup step that it needs was abandoned.
	StepPassed    = "passed"
	StepHeld      = "held"
	StepWaiting   = "waiting"
	StepAbandoned = "abandoned"
)

// ChainState is how far one chain has come with one object, and who runs it.
type ChainState struct {
	Chain
	Status    chain.Status
	StatusErr error
	Paused    bool

	Service Service
	// Why is a sentence on any service but Served.
	Why string
	// Release is the one that the object's label asks for.
	Release string
	// Server is the deployment that serves the object, or is about to.
	Server *Deployment
	// Problem is what Server says that it lacks to work on the object.
	Problem string
}

// TeardownSteps prefers the steps of the release that serves the object to this program's.
func (s ChainState) TeardownSteps() []string {
	if s.Status.Phase == chain.PhaseDeleting && len(s.Status.Steps) > 0 {
		return s.Status.Steps
	}
	return s.Steps(true)
}

// ChainStates has an entry for each chain that has work to do on the object, or
// will have once it is deleted.
func (f *Snapshot) ChainStates(ctx context.Context, obj *kube.Object) []ChainState {
	var states []ChainState
	for _, c := range f.chainsOf(obj) {
		if obj.DeletionTimestamp != nil && c.IsIdle(obj) {
			continue
		}
		takes, err := c.Takes(ctx, f.reader, obj)
		if !takes && err == nil && !c.HasTouched(obj) {
			continue
		}
		s := ChainState{Chain: c, Paused: c.IsPaused(obj), Release: f.releaseOf(c, obj)}
		s.Status, s.StatusErr = chain.ReadStatus(obj, c.Name)
		switch {
		case err != nil:
			s.Service, s.Why = Unknown, fmt.Sprintf("It is unknown whether chain %s takes this object: %v", c.Name, err)
		case !takes:
			s.Service, s.Why = Unserved, fmt.Sprintf("The object's labels or spec no longer match chain %s", c.Name)
		default:
			f.findServer(&s, obj)
		}
		states = append(states, s)
	}
	return states
}

var chainAnnotation = regexp.MustCompile(`^holdfast\.dev/([a-z0-9-]+)\.(?:status|owner)$`)

// chainsOf adds to the catalog's chains any that left their name on the object.
func (f *Snapshot) chainsOf(obj *kube.Object) []Chain {
	chains := slices.DeleteFunc(slices.Clone(f.Catalog), func(c Chain) bool { return c.Kind.GroupKind() != obj.GroupVersionKind().GroupKind() })
	add := func(name string) {
		if !slices.ContainsFunc(chains, func(c Chain) bool { return c.Name == name }) {
			chains = append(chains, Chain{Chain: chain.Chain{Name: name}})
		}
	}
	for _, finalizer := range obj.Finalizers {
		if name, ok := strings.CutPrefix(finalizer, chain.DefaultFinalizer("")); ok {
			add(name)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(obj.Annotations)) {
		// Some controllers copy annotations to other kinds, where they mean nothing.
		if match := chainAnnotation.FindStringSubmatch(key); match != nil && !slices.ContainsFunc(f.Catalog, func(c Chain) bool { return c.Name == match[1] }) {
			add(match[1])
		}
	}
	return chains
}

func (f *Snapshot) releaseOf(c Chain, obj *kube.Object) string {
	for _, d := range f.Deployments {
		if release, ok := obj.Labels[d.ReleaseLabel]; ok && d.Runs(c) {
			return release
		}
	}
	return obj.Labels[lease.DefaultReleaseLabel]
}

func (f *Snapshot) findServer(s *ChainState, obj *kube.Object) {
	claim := s.Claim(obj)
	isClaimant := func(d Deployment) bool { return d.Claim == claim }
	// A claim shows that a deployment has the chain, even if its Lease does not say so.
	servers := f.Where(func(d Deployment) bool {
		return d.Running && (d.Serves(s.Chain, obj.Namespace, obj.Labels) || isClaimant(d) && d.selector.Matches(labels.Set(obj.Labels)))
	})
	runners := f.Where(func(d Deployment) bool { return d.Runs(s.Chain) })
	if len(servers) > 0 {
		s.Server = &servers[max(slices.IndexFunc(servers, isClaimant), 0)]
		s.Release, s.Problem = s.Server.Release, s.Server.problem(s.Chain, obj.Namespace)
	}

	switch {
	case f.ListErr != nil:
		s.Service, s.Why = Unknown, "It is unknown whether anyone runs this chain, because Leases cannot be listed"
	case s.Server != nil && (claim == "" || isClaimant(*s.Server)):
		s.Service = Served
	case s.Server != nil:
		s.Service, s.Why = HandingOver, fmt.Sprintf("It is being handed over: %s starts once Lease %s drops its claim or expires", ReleaseName(s.Release), claim)
	case !s.Known() && claim == "" && len(runners) == 0:
		s.Service, s.Why = Unknown, "It is unknown whether anyone runs this chain, because no Lease names it"
	case slices.ContainsFunc(runners, func(d Deployment) bool { return d.Running && d.Serves(s.Chain, "", obj.Labels) }):
		s.Service, s.Why = Unserved, fmt.Sprintf("No running deployment that would serve it has namespace %s in its --watch-namespaces", obj.Namespace)
	case s.AnyRelease:
		s.Service, s.Why = Unserved, "No running deployment has chain "+s.Name
	default:
		s.Service, s.Why = Unserved, f.whyUnserved(s)
	}
}

func (f *Snapshot) whyUnserved(s *ChainState) string {
	running := f.Where(func(d Deployment) bool { return d.Running && d.Release == s.Release })
	switch {
	case len(running) == 0 && s.Release == "":
		return "The object has no release label, and nobody runs the unlabelled release"
	case len(running) == 0:
		return "Nobody runs " + ReleaseName(s.Release)
	case slices.ContainsFunc(running, func(d Deployment) bool { return d.Runs(s.Chain) }):
		return fmt.Sprintf("No running shard of %s selects this object", ReleaseName(s.Release))
	}
	return fmt.Sprintf("No running deployment of %s has chain %s", ReleaseName(s.Release), s.Name)
}
