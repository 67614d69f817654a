package inspect

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
)

// The values of Controller.Seems.
const (
	seemsRunning = "Running"
	seemsStopped = "Stopped"
	seemsUnknown = "Unknown"
)

const (
	// clockSlack is how far our clock may be ahead of a Lease holder's.
	clockSlack = time.Minute
	// recentWrite is how long a write counts as a sign of life.
	recentWrite = 5 * time.Minute
	maxSigns    = 3
)

var (
	leaseKind     = schema.GroupKind{Group: coordinationv1.GroupName, Kind: "Lease"}
	workloadKinds = []schema.GroupKind{{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}}

	// A field manager is mostly its program's name. Too many programs have these for a match to mean anything.
	commonName = regexp.MustCompile(`^(|manager|controller|controller-manager|operator|main|app|server|unknown|go-http-client)$`)
	// These apply manifests, so a finalizer that one of them set is for some other controller.
	deliveryTool = regexp.MustCompile(`^(kubectl.*|helm|helm-controller|kustomize-controller|argocd-controller|terraform|hashicorp|before-first-apply)$`)
	// kubebuilder names an operator's Lease after a hash and the domain of its API groups.
	scaffoldedLease = regexp.MustCompile(`^[0-9a-f]{8}(\..+)$`)
)

// sign is one piece of evidence on whether a controller runs.
type sign struct {
	alive bool
	text  string
}

// controllerView is where controllers run, and the Leases that they hold.
type controllerView struct {
	leases    []*coordinationv1.Lease
	workloads []*workload
	unlisted  []string
}

type workload struct {
	kube.Object `json:",inline"`
	Status      struct {
		ReadyReplicas int `json:"readyReplicas"`
	} `json:"status"`
}

// controllers reads them once for a walk.
func (w *walk) controllers(ctx context.Context) *controllerView {
	if w.controllerView != nil {
		return w.controllerView
	}
	view := &controllerView{}
	var err error
	notOfNodes := client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("metadata.namespace", corev1.NamespaceNodeLease)}
	if view.leases, err = kube.ReadAll[coordinationv1.Lease](ctx, w.Cluster, leaseKind, nil, notOfNodes); err != nil {
		view.unlisted = append(view.unlisted, "Leases")
	}
	for _, kind := range workloadKinds {
		workloads, err := kube.ReadAll[workload](ctx, w.Cluster, kind, nil)
		if view.workloads = append(view.workloads, workloads...); err != nil {
			view.unlisted = append(view.unlisted, kind.Kind+"s")
		}
	}
	w.controllerView = view
	return view
}

// controllerSigns looks for another controller. Nothing ties a finalizer to a program, so it has to go by names.
func (w *walk) controllerSigns(ctx context.Context, obj *kube.Object, f *Finalizer) *Controller {
	manager := strings.ToLower(f.SetBy)
	namesProgram := !commonName.MatchString(manager) && !deliveryTool.MatchString(manager)
	resembles := func(name string) bool { return namesProgram && strings.Contains("-"+name+"-", "-"+manager+"-") }
	domain, _, _ := strings.Cut(f.Name, "/")

	view := w.controllers(ctx)
	var signs []sign
	for _, l := range view.leases {
		scaffolded := scaffoldedLease.FindStringSubmatch(l.Name)
		if resembles(l.Name) || resembles(ptr.Deref(l.Spec.HolderIdentity, "")) || scaffolded != nil && strings.HasSuffix("."+domain, scaffolded[1]) {
			signs = append(signs, leaseSign(l))
		}
	}
	for _, candidate := range view.workloads {
		if !resembles(candidate.Name) {
			continue
		}
		s := sign{text: kube.Ref(&candidate.Object).String() + " has no ready Pod"}
		if candidate.Status.ReadyReplicas > 0 {
			s = sign{alive: true, text: kube.Ref(&candidate.Object).String() + " has a ready Pod"}
		}
		signs = append(signs, s)
	}

	c := weigh(signs)
	if wrote := lastWrite(obj, f.SetBy); wrote.After(obj.DeletionTimestamp.Time) && !deliveryTool.MatchString(manager) {
		c.Evidence = append(c.Evidence, fmt.Sprintf("%s wrote to the object at %s, after its deletion began", f.SetBy, timeOf(wrote)))
		if c.Seems == seemsUnknown && namesProgram && time.Since(wrote) < recentWrite {
			c.Seems = seemsRunning
		}
	}
	switch {
	case len(signs) > 0:
	case len(view.unlisted) > 0:
		c.Evidence = append(c.Evidence, prose.Some(view.unlisted)+" cannot be listed in all namespaces")
	case deliveryTool.MatchString(manager):
		c.Evidence = append(c.Evidence, "the finalizer came with a manifest, which does not say whose it is")
	default:
		c.Evidence = append(c.Evidence, "no Lease, Deployment or StatefulSet has a name like it")
	}
	return c
}

// controlPlaneSigns is nil unless the program's Lease can be read. Managed clusters often hide it.
func (w *walk) controlPlaneSigns(ctx context.Context, program string) *Controller {
	l, err := kube.Read[coordinationv1.Lease](ctx, w.Cluster, leaseKind, metav1.NamespaceSystem, program)
	if err != nil {
		return nil
	}
	return weigh([]sign{leaseSign(l)})
}

// weigh lets one sign of life outweigh the rest, since old Leases and Deployments are often left behind.
func weigh(signs []sign) *Controller {
	c := &Controller{Seems: seemsUnknown}
	if alive := slices.DeleteFunc(slices.Clone(signs), func(s sign) bool { return !s.alive }); len(alive) > 0 {
		c.Seems, signs = seemsRunning, append(alive, slices.DeleteFunc(signs, func(s sign) bool { return s.alive })...)
	} else if len(signs) > 0 {
		c.Seems = seemsStopped
	}
	for _, s := range signs[:min(len(signs), maxSigns)] {
		c.Evidence = append(c.Evidence, s.text)
	}
	return c
}

// leaseSign gives no time for a Lease that is being renewed, so that the answer does not change with each renewal.
func leaseSign(l *coordinationv1.Lease) sign {
	name := "Lease " + l.Namespace + "/" + l.Name
	switch {
	case l.Spec.RenewTime == nil || ptr.Deref(l.Spec.HolderIdentity, "") == "":
		return sign{text: name + " has no holder"}
	case time.Since(l.Spec.RenewTime.Time) > time.Duration(ptr.Deref(l.Spec.LeaseDurationSeconds, 0))*time.Second+clockSlack:
		return sign{text: name + " was last renewed at " + timeOf(l.Spec.RenewTime.Time)}
	}
	return sign{alive: true, text: name + " is being renewed"}
}

func lastWrite(obj *kube.Object, manager string) (last time.Time) {
	for _, entry := range obj.ManagedFields {
		if entry.Manager == manager && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}
