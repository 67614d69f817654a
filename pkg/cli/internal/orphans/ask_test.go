package orphans

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestChoose(t *testing.T) {
	running := func(claim, chains string, namespaces ...string) fleet.Deployment {
		namespace, release, _ := strings.Cut(claim, "/")
		return fleet.Deployment{
			Deployment: lease.Deployment{Release: release, Chains: strings.Fields(chains), Namespaces: namespaces},
			Namespace:  namespace, Claim: claim, Running: !strings.HasSuffix(claim, "stopped"), ChecksOwnership: !strings.HasSuffix(claim, "0.1.0"),
		}
	}
	type all = []fleet.Deployment
	for claim, tc := range map[string]struct {
		deployments all
		release     *string
		want        string
	}{
		"one of two releases sees it all":     {all{running("a/2", "tccp"), running("a/1", "tccp")}, nil, "a/1"},
		"unless a release is named":           {all{running("a/2", "tccp"), running("a/1", "tccp")}, new("2"), "a/2"},
		"each chain needs one":                {all{running("a/1", "tccp"), running("a/2", "bastion"), running("a/3", "guard")}, nil, "a/1 a/2"},
		"one with both chains is enough":      {all{running("a/1", "tccp"), running("a/2", "bastion tccp")}, nil, "a/2"},
		"the widest view is enough":           {all{running("a/1", "tccp", "x"), running("a/2", "tccp", "x", "y")}, nil, "a/2"},
		"other namespaces need their own":     {all{running("a/1", "tccp", "x"), running("a/2", "tccp", "y")}, nil, "a/1 a/2"},
		"so does another installation":        {all{running("a/1", "tccp"), running("b/1", "tccp")}, nil, "a/1 b/1"},
		"one that has stopped is not asked":   {all{running("a/0-stopped", "tccp"), running("a/1", "tccp")}, nil, "a/1"},
		"a newer one scans for version 0.1.0": {all{running("a/0.1.0", "tccp"), running("a/1", "tccp")}, nil, "a/1"},
		"but only for its own chains":         {all{running("a/0.1.0", "tccp"), running("a/1", "bastion")}, nil, "a/1 not a/0.1.0"},
	} {
		chosen, err := choose(&fleet.Snapshot{Deployments: tc.deployments}, tc.release)
		var got []string
		for _, d := range chosen.scanners {
			got = append(got, d.Claim)
		}
		for _, d := range chosen.tooOld {
			got = append(got, "not "+d.Claim)
		}
		equal(t, claim, []any{tc.want, nil}, []any{strings.Join(got, " "), err})
	}
}

func TestSeveralPeopleAsk(t *testing.T) {
	scheme := runtime.NewScheme()
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	api, key := fake.NewClientBuilder().WithScheme(scheme).Build(), client.ObjectKey{Namespace: "holdfast", Name: "lease"}
	stored := func() *v1alpha1.OrphanScan {
		scan := &v1alpha1.OrphanScan{}
		utilruntime.Must(api.Get(t.Context(), key, scan))
		return scan
	}
	edit := func(change func(*v1alpha1.OrphanScan)) {
		scan := stored()
		change(scan)
		utilruntime.Must(api.Update(t.Context(), scan))
	}
	answer := func(request string) { edit(func(s *v1alpha1.OrphanScan) { s.Status.Request = request }) }
	person := func(secrets ...string) *question { return &question{client: api, key: key, secrets: secrets} }
	look := func(what string, q *question, want bool) {
		t.Helper()
		got, err := q.isAnswered(t.Context())
		equal(t, what, []any{want, nil}, []any{got, err})
	}

	ann, bob, cat := person("a/key"), person("b/key"), person()
	look("Ann asks", ann, false)
	look("Bob asks before the scan has begun", bob, false)
	equal(t, "Secrets", []string{"a/key", "b/key"}, stored().Spec.Secrets)
	begun := stored().Spec.Request
	look("Ann sees that", ann, false)
	look("Cat asks after it has begun", cat, false)
	answer(begun)
	look("Bob's scan serves Ann", ann, true)
	look("and Bob", bob, true)
	look("but is too old for Cat", cat, false)

	edit(func(s *v1alpha1.OrphanScan) { s.Spec.Request = begun })
	look("a tool has put the old request back", cat, false)
	answer(stored().Spec.Request)
	look("so Cat has asked again", cat, true)

	look("Dan asks alone", person("d/key"), false)
	equal(t, "Secrets", []string{"d/key"}, stored().Spec.Secrets)
}
