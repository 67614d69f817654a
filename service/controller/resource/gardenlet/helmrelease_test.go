package gardenlet_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/helmrelease"
	"github.com/holdfast-operator/holdfast/service/internal/helm"
)

const (
	extra       = "ConfigMap garden/extra"
	withExtra   = "objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}]"
	inOtherHelm = "metadata: {annotations: {meta.helm.sh/release-name: other}}"
	keepPolicy  = "metadata: {annotations: {helm.sh/resource-policy: keep}}"
)

var testCharts = helm.Charts{Dir: "testdata"}

func helmStep(*world) resource.Interface { return helmrelease.New(testCharts) }

// apply makes a pass with other values, and returns its code.
func (w *world) apply(values string) string {
	raw := &runtime.RawExtension{Raw: toJSON(w.t, values)}
	w.run()
	w.in.Spec.Values = raw
	must(w.t, w.management.Update(w.t.Context(), w.in))
	return w.create().Code
}

// install is apply for a pass that must succeed.
func (w *world) install(values string) { w.equal("code of applying "+values, "", w.apply(values)) }

// failUpgrade leaves a failed revision, which alone lists the extra ConfigMap.
func (w *world) failUpgrade() {
	w.seed.refuse("PATCH "+theDeployment, http.StatusUnprocessableEntity)
	w.equal("code of the failing upgrade", "ReleaseFailed", w.apply(withExtra))
	w.seed.refuse("PATCH "+theDeployment, 0)
}

// helmState is how a pass ended, and what is then in the seed cluster.
type helmState struct {
	Code string
	// Revisions are their statuses, oldest first.
	Revisions string
	Objects   []string
}

func (w *world) helmState() helmState {
	state := helmState{Code: w.last.Code}
	var statuses []string
	revisions := w.seed.list("Secret", client.MatchingLabels{"owner": "helm"}).Items
	for number := 1; len(statuses) < len(revisions); number++ {
		if revision := w.seed.get(fmt.Sprint(strings.TrimSuffix(firstRevision, "1"), number)); revision != nil {
			statuses = append(statuses, revision.GetLabels()["status"])
		}
	}
	state.Revisions = strings.Join(statuses, " ")
	for _, name := range []string{theDeployment, extra} {
		if w.seed.get(name) != nil {
			state.Objects = append(state.Objects, name)
		}
	}
	return state
}

func TestHelmReleaseCreate(t *testing.T) {
	bare, both := []string{theDeployment}, []string{theDeployment, extra}
	for name, tc := range map[string]struct {
		passes  func(*world)
		want    helmState
		message string
	}{
		"installs with the Seed's name, records that, and then writes nothing": {
			passes: func(w *world) {
				w.install("{}")
				w.equal("Seed", "eu", w.seed.get(theDeployment).GetAnnotations()["seed"])
				w.equal("record", "garden/gardenlet", w.last.Record["release"])
				w.equal("second pass", outcome{}, w.create())
			},
			want: helmState{"", "deployed", bare},
		},
		"upgrades when the values change": {passes: func(w *world) { w.install(withExtra); w.install("{}") }, want: helmState{"", "superseded deployed", bare}},
		"brings back a deleted Deployment": {
			passes: func(w *world) { w.install("{}"); w.seed.remove(theDeployment); w.create() },
			want:   helmState{"", "superseded deployed", bare},
		},
		"recovers a revision that a crash left pending": {
			passes: func(w *world) {
				w.seed.refuse("PUT "+firstRevision, 500)
				w.create()
				w.equal("revisions", "pending-install", w.helmState().Revisions)
				w.seed.refuse("PUT "+firstRevision, 0)
				w.create()
			},
			want: helmState{"", "failed deployed", bare},
		},
		"takes over an object that belongs to no Helm release": {
			passes: func(w *world) {
				w.seed.add(extra, "metadata: {uid: before}")
				w.install(withExtra)
				taken := w.seed.get(extra)
				w.equal("UID and Helm release", "before gardenlet", fmt.Sprint(taken.GetUID(), " ", taken.GetAnnotations()["meta.helm.sh/release-name"]))
			},
			want: helmState{"", "deployed", both},
		},
		"does not take another Helm release's object": {
			passes: func(w *world) { w.seed.add(extra, inOtherHelm); w.apply(withExtra) },
			want:   helmState{"ReleaseFailed", "", []string{extra}}, message: "belongs to another Helm release",
		},
		"does not let an upgrade delete what has moved to another Helm release": {
			passes: func(w *world) { w.install(withExtra); w.seed.edit(extra, inOtherHelm); w.apply("{}") },
			want:   helmState{"ReleaseFailed", "deployed", both}, message: "would delete " + extra,
		},
		"upgrades once that has the keep policy": {
			passes: func(w *world) {
				w.install(withExtra)
				w.seed.edit(extra, inOtherHelm)
				w.seed.edit(extra, keepPolicy)
				w.apply("{}")
			},
			want: helmState{"", "superseded deployed", both},
		},
		"refuses a chart without the Deployment": {
			passes: func(w *world) { w.apply("deployment: other") },
			want:   helmState{Code: "ReleaseFailed"}, message: "renders no Deployment garden/gardenlet",
		},
		"refuses a configuration among the values": {passes: func(w *world) { w.apply("config: {}") }, want: helmState{Code: "InvalidConfig"}, message: "belongs in spec.config"},
		"names a missing chart": {
			passes: func(w *world) { w.in.Spec.Chart.Path = "missing"; w.create() },
			want:   helmState{Code: "ChartUnavailable"}, message: "missing",
		},
		"refuses an upgrade to a chart that is too old": {
			passes: func(w *world) { w.install("{}"); w.in.Spec.Chart.Path = "old"; w.apply("{}") },
			want:   helmState{"ChartUnsupported", "deployed", bare}, message: "v1.42 or later",
		},
		"shows no value in an error": {passes: func(w *world) { w.apply("fail: hunter2") }, want: helmState{Code: "ReleaseFailed"}, message: "): ***"},
		"piles up no revisions while an upgrade keeps failing": {
			passes: func(w *world) {
				w.install("{}")
				for range 4 {
					w.failUpgrade()
				}
			},
			want: helmState{"ReleaseFailed", "deployed failed failed", both},
		},
		"keeps ten revisions, and an older one until what only it lists has gone": {
			passes: func(w *world) {
				w.install("{}")
				w.failUpgrade()
				w.seed.edit(extra, "metadata: {finalizers: [example.com/slow]}")
				for i := range 10 {
					w.install(fmt.Sprint("unused: ", i))
				}
				w.equal("while the object lasts", "failed", strings.Fields(w.helmState().Revisions)[0])
				w.seed.edit(extra, "metadata: {finalizers: null}")
				w.create()
			},
			want: helmState{"", strings.Repeat("superseded ", 9) + "deployed", bare},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, helmStep)
			tc.passes(w)
			w.equal("state", tc.want, w.helmState())
			if held := w.last.Hold; held != nil && !strings.Contains(held.Message, tc.message) {
				t.Errorf("want a message with %q, got %q", tc.message, held.Message)
			}
		})
	}
}

func TestHelmReleaseDelete(t *testing.T) {
	const secondRevision = "Secret garden/sh.helm.release.v1.gardenlet.v2"
	removes := func(names ...string) (o outcome) {
		for _, name := range names {
			o.Writes = append(o.Writes, "seed: DELETE "+name)
		}
		return o
	}
	keeping := func(kept string) plan {
		return plan{Deletes: []string{theDeployment, firstRevision}, Keeps: []string{kept}}
	}
	edited := func(change string) func(*world) {
		return func(w *world) { w.install(withExtra); w.seed.edit(extra, change) }
	}
	testDelete(t, helmStep, behaviours{
		"deletes the objects and then the revisions, without chart or configuration": {
			given: func(w *world) {
				w.install(withExtra)
				w.in.Spec.Chart.Path = "missing"
				w.configure("{}")
				must(w.t, w.management.Update(w.t.Context(), w.in))
			},
			plan: deletes(extra, theDeployment, firstRevision), want: removes(theDeployment, extra, firstRevision),
		},
		"deletes what only a failed upgrade made": {
			given: func(w *world) { w.install("{}"); w.failUpgrade() },
			plan:  deletes(extra, theDeployment, firstRevision, secondRevision), want: removes(theDeployment, extra, firstRevision, secondRevision),
		},
		"keeps the revisions until the objects have gone": {
			given: edited("metadata: {finalizers: [example.com/slow]}"),
			plan:  deletes(extra, theDeployment, firstRevision),
			want:  waits("ObjectsRemain", extra).after(removes(theDeployment, extra).Writes...),
		},
		"honours the keep policy":    {given: edited(keepPolicy), plan: keeping(extra + ": has Helm's keep policy"), want: removes(theDeployment, firstRevision)},
		"spares what has moved away": {given: edited(inOtherHelm), plan: keeping(extra + ": no longer belongs to the Helm release"), want: removes(theDeployment, firstRevision)},
		"spares a namespace": {
			given: func(w *world) { w.install("objects: [{apiVersion: v1, kind: Namespace, metadata: {name: more}}]") },
			plan:  keeping("Namespace more: may hold more than the Helm release"), want: removes(theDeployment, firstRevision),
		},
		"spares a Helm release that holdfast did not make":       {given: func(w *world) { w.seed.add(firstRevision, foreignHelm) }},
		"does not take a revision that it cannot read for empty": {given: func(w *world) { w.seed.add(firstRevision, ourHelm) }, plan: unknown, want: failed},
		"does not take an object that it may not read for gone": {
			given: func(w *world) { w.install(withExtra); w.seed.refuse("GET "+extra, 403) },
			plan:  unknown, want: forbidden,
		},
	})
}

// Helm sends its requests without the pass's context. Each case replaces the
// installation during one write after another, and no later write may arrive.
func TestEveryWriteOfHelmIsFenced(t *testing.T) {
	for name, tc := range map[string]struct {
		given  func(*world)
		values string
	}{
		"an install":                       {func(*world) {}, withExtra},
		"an upgrade that drops an object":  {func(w *world) { w.install(withExtra) }, "{}"},
		"an upgrade that replaces a retry": {func(w *world) { w.install("{}"); w.failUpgrade(); w.failUpgrade() }, withExtra},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			writesIfFencedAfter := func(last int) (writes []string) {
				w := newWorld(t, helmStep)
				tc.given(w)
				w.seed.before = func(request string) {
					if strings.HasPrefix(request, http.MethodGet) {
						return
					}
					if writes = append(writes, request); len(writes) == last {
						w.in.UID = "a replacement" // the fence takes this object for its cache
					}
				}
				if code := w.apply(tc.values); code == "ReleaseFailed" {
					t.Errorf("the refusal after write %d was blamed on the chart", last)
				}
				return writes
			}
			all := writesIfFencedAfter(0)
			if len(all) < 3 {
				t.Fatalf("want at least a revision, an object and the revision's status, got %q", all)
			}
			for last := 1; last < len(all); last++ {
				if got := writesIfFencedAfter(last); !slices.Equal(got, all[:last]) {
					t.Errorf("want %q, got %q", all[:last], got)
				}
			}
		})
	}
}
