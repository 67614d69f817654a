package pass

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain/internal/status"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// addDecisions copies to a receipt whose word the object carries. The first of each kind stands, since annotations can be wiped or rewritten.
func (p *Pass) addDecisions(r *v1alpha1.Receipt) {
	add := func(action v1alpha1.RecordAction, step string, asked request.Request) {
		if slices.ContainsFunc(r.Decisions, func(d v1alpha1.Decision) bool { return d.Action == action && d.Step == step }) {
			return
		}
		d := v1alpha1.Decision{Action: action, Step: step, Requester: status.Clip(asked.Requester, status.MaxDetailBytes), Reason: status.Clip(asked.Reason, status.MaxMessageBytes)}
		if !asked.Time.IsZero() {
			d.Time = new(asked.Time.Rfc3339Copy())
		}
		r.Decisions = append(r.Decisions, d)
	}

	if asked := p.guardApproval(); asked != nil {
		add(v1alpha1.ActionApprove, v1alpha1.GuardChain, *asked)
	}
	if p.env.Chain.AskedBy != nil {
		if requester, reason := p.env.Chain.AskedBy(p.obj); requester+reason != "" {
			add(v1alpha1.ActionDelete, "", request.Request{Requester: requester, Reason: reason, Time: r.RequestedAt})
		}
	}
	if asked := p.request(v1alpha1.ActionApprove); asked != nil && asked.Accepted && asked.Subject == "" {
		add(v1alpha1.ActionApprove, status.EveryStep, *asked)
	}
	for _, asked := range p.abandoned {
		add(v1alpha1.ActionAbandon, asked.Step, request.Request{Requester: asked.Requester, Reason: asked.Reason, Time: asked.Time})
	}
}

// guardApproval leaves out an approval that was for an earlier change to a guard. A deletion adds one to the generation.
func (p *Pass) guardApproval() *request.Request {
	asked, _ := request.Read(p.obj, v1alpha1.GuardChain, v1alpha1.ActionApprove) // a damaged one approved nothing
	if asked == nil || asked.Subject != "" && asked.Subject != v1alpha1.GuardApprovalSubject(&metav1.ObjectMeta{Generation: p.obj.GetGeneration() - 1}) {
		return nil
	}
	return asked
}

// gracePeriod is how far an object's deletion timestamp lies after the request.
func gracePeriod(obj metav1.Object) time.Duration {
	return time.Duration(ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0)) * time.Second
}
