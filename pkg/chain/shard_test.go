package chain_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func TestAnothersDependentsAreNotCachedUntilTheirOwnerIsHandedOver(t *testing.T) {
	w := newWorld(t)
	var kept journal
	var lists atomic.Int32
	parts := chain.ByLabel(widget.Empty("Part"), widget.Label)
	parts.Trim = func(part client.Object) client.Object {
		kept.add(part.GetName())
		part.SetAnnotations(map[string]string{"trimmed": "yes"})
		return part
	}
	c := chainOf(widget.Step{Called: "count", Create: func(ctx context.Context, obj *object) error {
		found, err := chain.CachedDependents(ctx, parts)
		for _, part := range found {
			w.steps.add(fmt.Sprint(obj.GetName(), " has ", part.GetName(), ", trimmed: ", part.GetAnnotations()["trimmed"]))
		}
		return err
	}}, widget.AwaitParts(parts))
	c.Dependents = []*chain.Dependent{parts}
	own, foreign := w.widget("own"), widget.New(w.Namespace, "foreign", "another-release")
	cog := widget.NewPart(w.Namespace, "cog", "foreign")
	w.Create(foreign, cog, widget.NewPart(w.Namespace, "gear", "own"))
	w.start(c, intercept(func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, w.Namespace+"/parts") {
			lists.Add(1)
		}
		return next.RoundTrip(r)
	}))
	w.Ready(own, name)
	equal(t, "cached", []string{"gear"}, kept.read())
	equal(t, "lists", 0, lists.Load())

	const seen = "foreign has cog, trimmed: yes"
	w.Patch(foreign, `{"metadata":{"labels":{%q:%q}}}`, lease.DefaultReleaseLabel, w.Release)
	w.Ready(foreign, name)
	w.annotate(foreign, "another", "pass")
	w.Eventually(w.steps.reaches(seen, 2))
	equal(t, "lists after two passes", 1, lists.Load())

	w.Delete(foreign)
	w.Held(foreign, name, widget.CodePartsRemain)
	w.Patch(cog, `{"metadata":{"labels":{%q:"nobody"}}}`, widget.Label)
	w.Gone(foreign)
}
