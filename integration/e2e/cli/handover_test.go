package cli_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/integration/e2e"
	"github.com/holdfast-operator/holdfast/integration/fixture/gardenlet"
	"github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

// awsClusters creates objects of the world's release, which no real deployment runs.
func (w world) awsClusters(ids ...string) (objects []*object) {
	for _, id := range ids {
		objects = append(objects, w.cluster(id).AWSCluster())
		w.Create(objects[len(objects)-1])
	}
	return objects
}

func (w world) releases(objects ...*object) (releases []string) {
	for _, obj := range objects {
		w.Get(obj)
		release, labelled := obj.GetLabels()[lease.DefaultReleaseLabel]
		if !labelled {
			release = "no label"
		}
		releases = append(releases, release)
	}
	return releases
}

func TestHandoverRefusesBeforeItChangesAnything(t *testing.T) {
	w := newWorld(t)
	objects := w.awsClusters("a", "b")
	w.lease(w.Release, tccp.Chain, "")
	w.lease(w.Release+"-chain", "bastion", "")
	w.lease(w.Release+"-shard", tccp.Chain, tccp.ClusterLabel+"=a")
	handover := func(suffix string, more ...string) result {
		return w.holdfast(append([]string{"handover", "--from", w.Release, "--to", w.Release + suffix}, more...)...)
	}

	handover("-typo").fails("nobody runs release "+w.Release+"-typo", "release "+w.Release+"-shard")
	handover("-chain").fails("would not serve 2 objects", "/a: it does not run chain tccp")
	handover("-shard").fails("would not serve 1 object", "/b: no running shard selects it")
	handover("-shard", "-l", tccp.ClusterLabel+"=a", "--dry-run").fitsOneScreen().says("Would move 1 object", "tccp "+w.Namespace+" awscluster/a live")
	equal(t, "releases", []string{w.Release, w.Release}, w.releases(objects...))
}

func TestHandoverKeepsAnUnsettledObjectFromAnOlderVersion(t *testing.T) {
	w := newWorld(t)
	objects := w.awsClusters("copy", "plain")
	w.setStatus(objects[0], tccp.Chain, chain.Status{Phase: chain.PhaseReconciling, Hold: &chain.Hold{Step: chain.RunnerStep, Code: chain.CodeOwnedElsewhere}})
	w.lease(w.Release+"-new", tccp.Chain, "")
	w.olderLease(w.Release+"-old", tccp.Chain)

	w.holdfast("handover", "--from", w.Release, "--to", w.Release+"-old").fails("runs an older version", "/copy: OwnedElsewhere").omits("/plain")
	equal(t, "releases", []string{w.Release, w.Release}, w.releases(objects...))
	w.holdfast("handover", "--from", w.Release, "--to", w.Release+"-old", "-l", tccp.ClusterLabel+"=plain", "--dry-run").says("Would move 1 object")
	w.holdfast("handover", "--from", w.Release, "--to", w.Release+"-new", "--dry-run").says("Would move 2 objects", "live, OwnedElsewhere")
}

func TestHandoverGoesOnWhereItStopped(t *testing.T) {
	w := newWorld(t)
	objects := w.awsClusters("slow", "paused")
	w.annotate(objects[1], chain.PauseAnnotations()[0], "true")
	next := w.Release + "-next"
	claim := w.lease(next, tccp.Chain, "")
	args := []string{"handover", "--from", w.Release, "--to", next, "--timeout", "200ms"}

	w.holdfast(args...).fails("1 object did not reach", "/slow: not claimed yet").omits("/paused: not claimed")
	equal(t, "releases", []string{next, next}, w.releases(objects...))
	w.holdfast(args...).fails("/slow: not claimed yet")
	w.annotate(objects[0], chain.OwnerAnnotation(tccp.Chain), claim)
	w.holdfast(args...).says("/paused is paused").omits("Handed over")
}

func TestHandoverMovesToAndFromTheUnlabelledRelease(t *testing.T) {
	w := newWorld(t)
	objects := w.awsClusters("a")
	w.annotate(objects[0], chain.PauseAnnotations()[0], "true") // no deployment here would claim it
	w.lease(w.Release, tccp.Chain, "")
	w.lease("", tccp.Chain, tccp.ClusterLabel+"=a")

	w.holdfast("handover", "--from", w.Release, "--to", "").says("to the unlabelled release")
	equal(t, "releases", []string{"no label"}, w.releases(objects...))
	w.holdfast("handover", "--from", "", "--to", " "+w.Release).says()
	equal(t, "releases", []string{w.Release}, w.releases(objects...))
}

func TestHandoverUsesTheLabelThatTheLeaseNames(t *testing.T) {
	w := newWorld(t)
	obj, next := w.awsClusters("a")[0], w.Release+"-next"
	w.Patch(obj, `{"metadata":{"labels":{"example.com/operator":%q}}}`, w.Release)
	namespace, name, _ := lease.SplitClaim(w.lease(next, tccp.Chain, ""))
	_, err := w.Run(t.Context(), "kubectl", "annotate", "lease", name, "-n", namespace, "holdfast.dev/release-label=example.com/operator")
	e2e.Must(t, err)

	w.holdfast("handover", "--from", w.Release, "--to", next, "--timeout", "0s").fails("not claimed yet")
	equal(t, "labels", []string{w.Release, next}, append(w.releases(obj), obj.GetLabels()["example.com/operator"]))
}

// The object is cluster-scoped, and changes just as the command writes it.
func TestHandoverChecksAnObjectAgainAfterAConflict(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		meanwhile, wantSuffix string
		judge                 func(result)
	}{
		"another change is kept": {`{"metadata":{"labels":{"team":"shop"}}}`, "-next", func(r result) { r.says("is paused") }},
		"another move wins": {
			`{"metadata":{"labels":{"team":"shop","release.giantswarm.io/version":"RELEASE-other"}}}`, "-other",
			func(r result) { r.fails("someone else changed its labels") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			obj := gardenlet.World{Name: w.Namespace, Release: w.Release}.Installation()
			obj.Annotations = map[string]string{chain.PauseAnnotations()[0]: "true"} // no deployment here would claim it
			w.Create(obj)
			w.lease(w.Release+"-next", "gardenlet", "")
			var changed atomic.Bool
			rival := obj.DeepCopy()
			stop, err := w.StartWebhook(t.Context(), w.Namespace, func(request admission.Request) error {
				if request.Kind.Kind != "GardenletInstallation" || changed.Swap(true) {
					return nil
				}
				return w.Merge(t.Context(), rival, strings.ReplaceAll(tc.meanwhile, "RELEASE", w.Release))
			})
			e2e.Must(t, err)
			defer func() { e2e.Must(t, stop()) }()

			tc.judge(w.finish(w.command("handover", "--from", w.Release, "--to", w.Release+"-next")))
			w.Get(obj)
			equal(t, "labels", map[string]string{"team": "shop", lease.DefaultReleaseLabel: w.Release + tc.wantSuffix}, obj.Labels)
		})
	}
}

func TestHandoverSeesEveryPage(t *testing.T) {
	w := newWorld(t)
	for i := range 505 {
		w.awsClusters(fmt.Sprint("c", i))
	}
	w.lease(w.Release+"-next", "bastion", "")
	w.holdfast("handover", "--from", w.Release, "--to", w.Release+"-next").says("Leaving 505 objects of kind AWSCluster alone", "Nothing to move")
}
