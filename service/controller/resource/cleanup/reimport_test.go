package cleanup_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/hold"
)

func TestReimport(t *testing.T) {
	type outcome struct {
		PlanBlockers, PlanKeeps string
		PlanUnknown             bool

		Code, Blockers    string
		NeedsPerson, Gone bool
		Events            []string
	}
	const owner = "Cluster team/prod"
	goes := func(keeps string) outcome {
		return outcome{PlanKeeps: keeps, Gone: true, Events: []string{"FinalizerReleased"}}
	}
	wouldReimport := outcome{PlanBlockers: owner, PlanKeeps: owner, Code: "WouldReimport", Blockers: owner, Events: []string{"WouldReimport"}}
	notMarked := outcome{PlanBlockers: owner, PlanKeeps: owner, Code: "OwnerNotMarked", Blockers: owner, NeedsPerson: true, Events: []string{"OwnerNotMarked"}}
	imports := func(obj metav1.Object, value string) { obj.SetLabels(map[string]string{importLabel: value}) }

	tests := map[string]struct {
		arrange func(*world)
		want    outcome
	}{
		"lets go if the owner does not exist":           {func(w *world) { w.owner.SetName("other") }, goes("")},
		"a namesake in another namespace is no owner":   {func(w *world) { w.owner.SetNamespace("other") }, goes("")},
		"lets go if the labels name no owner":           {func(w *world) { w.rancher.SetLabels(map[string]string{ownerLabel: "prod"}) }, goes("")},
		"lets go if the owner is marked with any value": {func(w *world) { w.owner.SetAnnotations(map[string]string{"imported": ""}) }, goes(owner)},
		"lets go if the owner is being deleted":         {func(w *world) { w.owner.SetDeletionTimestamp(new(metav1.Now())) }, goes(owner)},
		"lets go without a look if unconditional":       {func(w *world) { w.unconditional = true; imports(w.owner, "true") }, goes("")},

		"waits for Turtles if the owner is labelled":     {func(w *world) { imports(w.owner, "true") }, wouldReimport},
		"waits for Turtles if the namespace is labelled": {func(w *world) { imports(w.namespace, "true") }, wouldReimport},
		"asks a person if neither is labelled":           {func(*world) {}, notMarked},
		"asks a person if the namespace says false":      {func(w *world) { imports(w.namespace, "false") }, notMarked},
		"the owner's label wins over the namespace's":    {func(w *world) { imports(w.namespace, "true"); imports(w.owner, "false") }, notMarked},
		"a failed read is not absence": {
			func(w *world) { w.readError = apierrors.NewServiceUnavailable("etcd is down") },
			outcome{PlanUnknown: true, Code: "OwnerUnknown", Events: []string{"OwnerUnknown"}},
		},
		"a forbidden read needs a person": {
			func(w *world) {
				w.readError = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no permission"))
			},
			outcome{PlanUnknown: true, Code: "OwnerUnknown", NeedsPerson: true, Events: []string{"OwnerUnknown"}},
		},
		"a kind that is not served is not absence": {
			func(w *world) { w.ownerKindNotServed = true },
			outcome{PlanUnknown: true, Code: "OwnerUnknown", NeedsPerson: true, Events: []string{"OwnerUnknown"}},
		},
	}
	names := func(refs []hold.Ref) string { return hold.Summary(refs, len(refs)) }
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			w := newWorld()
			tc.arrange(w)
			r, c := w.start(t)
			if res := r.Create(); res.Code != "" {
				t.Fatalf("a live Rancher Cluster is held with %s: %v", res.Code, res.Err)
			}

			plan, res := r.Plan(), r.Delete()
			err := c.Get(t.Context(), client.ObjectKeyFromObject(w.rancher), w.rancher.DeepCopy())
			if client.IgnoreNotFound(err) != nil {
				t.Fatal(err)
			}
			got := outcome{
				PlanBlockers: names(plan.Blockers), PlanKeeps: names(plan.Keeps), PlanUnknown: plan.Unknown != "",
				Code: res.Code, Gone: err != nil, Events: res.Events,
			}
			if res.Hold != nil {
				got.Blockers, got.NeedsPerson = names(res.Hold.Blockers), res.Hold.NeedsPerson
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("outcome (-want +got):\n%s", diff)
			}
		})
	}
}
