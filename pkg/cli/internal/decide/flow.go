// Package decide is the course that a person's decision about one object takes:
// a preview, a question, a request on the object, and a record.
package decide

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/giantswarm/microerror"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/plan"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/screen"
	"github.com/holdfast-operator/holdfast/pkg/cli/internal/session"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/internal/kube"
	"github.com/holdfast-operator/holdfast/pkg/internal/prose"
	"github.com/holdfast-operator/holdfast/pkg/internal/request"
)

// maxReason is as many bytes as a TeardownRecord keeps.
const maxReason = 1024

var errGone = errors.New("has gone meanwhile, so nothing was changed")

// Options are what every such command is given.
type Options struct {
	Reason string
	// Yes skips the question.
	Yes  bool
	Plan plan.Options
	// Fleet is the deployments as the command found them.
	Fleet *fleet.Snapshot
	In    io.Reader
	Out   io.Writer
}

// CheckReason refuses a reason that a record could not keep.
func CheckReason(reason string) error {
	if reason == "" {
		return errors.New("--reason is required: say why, for whoever finds the record")
	}
	if len(reason) > maxReason {
		return fmt.Errorf("--reason has %d bytes, and a record keeps %d", len(reason), maxReason)
	}
	return nil
}

// Flow is one command's way through a decision.
type Flow struct {
	*session.Session
	Page screen.Page
	// Object is as the person was shown it.
	Object *kube.Object
	// States are those of all its chains, and State is the one that For has chosen.
	States []fleet.ChainState
	State  fleet.ChainState

	options Options
}

// New starts a flow that has no chain yet.
func New(s *session.Session, obj *kube.Object, states []fleet.ChainState, o Options) Flow {
	return Flow{Session: s, Page: screen.New(o.Out), Object: obj, States: states, options: o}
}

// For returns the flow for one of the object's chains.
func (f Flow) For(state fleet.ChainState) Flow {
	f.State = state
	return f
}

// Ref refers to the object.
func (f Flow) Ref() hold.Ref { return kube.Ref(f.Object) }

// Title is how prose names the object.
func (f Flow) Title() string { return f.Name(f.Ref()) }

// Record refers to the TeardownRecord of a step, or of a request's RecordStep.
func (f Flow) Record(step string) hold.Ref {
	return hold.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: "TeardownRecord", Name: chain.RecordName(f.State.Name, f.Object.UID, step)}
}

// Obstacles are sentences on why the operator would not act on any request now.
func (f Flow) Obstacles() (obstacles []string) {
	if f.State.Paused {
		obstacles = append(obstacles, "The object is paused.")
	}
	if f.State.Service == fleet.Unserved {
		obstacles = append(obstacles, prose.Sentence(f.State.Why))
	}
	if _, served := f.Kind(kube.GroupKind(f.Record(""))); !served {
		obstacles = append(obstacles, "The TeardownRecord CRD is not installed.")
	}
	return obstacles
}

// Confirm asks the question, and returns the request that the person has agreed to.
func (f Flow) Confirm(ctx context.Context, question string) (request.Request, error) {
	var review authenticationv1.SelfSubjectReview
	if err := f.Client.Create(ctx, &review); err != nil {
		f.Page.Say("The record will name no requester, since the server did not say who you are: %v", err)
	}
	// A guard takes an approval only with the right time, so the server's clock counts, not this machine's.
	began := time.Now()
	serverTime := cmp.Or(review.CreationTimestamp.Time, began)
	f.Page.Blank()
	if ctx.Err() != nil || !f.options.Yes && !f.ask(ctx, question) {
		return request.Request{}, errors.New("not confirmed, so nothing was changed; answer y, or give --yes")
	}
	return request.Request{UID: f.Object.UID, Reason: f.options.Reason, Requester: review.Status.UserInfo.Username, Time: metav1.NewTime(serverTime.Add(time.Since(began)))}, nil
}

func (f Flow) ask(ctx context.Context, question string) bool {
	fmt.Fprint(f.options.Out, question+" [y/N] ")
	defer fmt.Fprintln(f.options.Out)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(f.options.In).ReadString('\n') // the end of input is no answer
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return false
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	}
}

// Update changes the annotations of the object that was shown, never those of a new one with its name.
// The write is locked to the version that change was given. An interrupt does not cut it short,
// since nobody could then tell whether it was stored.
func (f Flow) Update(ctx context.Context, change func(*kube.Object) error) error {
	ctx = context.WithoutCancel(ctx)
	return retry.RetryOnConflict(session.Conflicts, func() error {
		obj, err := f.Reread(ctx, f.Object)
		if err != nil {
			return microerror.Mask(err)
		}
		if obj == nil {
			return fmt.Errorf("%s %w", f.Title(), errGone)
		}
		changed := obj.DeepCopy()
		if err := change(changed); err != nil || maps.Equal(obj.Annotations, changed.Annotations) {
			return microerror.Mask(err)
		}
		err = f.Edit(ctx, obj, func(m *metav1.ObjectMeta) { m.Annotations = changed.Annotations })
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("%s %w", f.Title(), errGone)
		}
		return microerror.Mask(err)
	})
}
