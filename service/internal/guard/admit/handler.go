// Package admit answers the API server's admission requests with the engine's judgement.
package admit

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/giantswarm/micrologger"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/holdfast-operator/holdfast/service/internal/guard"
)

const (
	// patience is how long a request waits for a cache, well within the API server's timeout.
	patience = 3 * time.Second
	// readTimeout bounds all that a request reads from the API server.
	readTimeout = 7 * time.Second
)

// Handler judges requests. It writes nothing but events, and none for a dry run.
type Handler struct {
	Engine *guard.Engine
	// Reader reads live.
	Reader client.Reader
	Client kubernetes.Interface
	Events record.EventRecorder
	Logger micrologger.Logger
}

// HTTP fails while the guards are unknown, which leaves the answer to each rule's failure policy.
func (h *Handler) HTTP() http.Handler {
	webhook := &admission.Webhook{Handler: h}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := h.Engine.Err(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		webhook.ServeHTTP(w, r)
	})
}

// Handle implements admission.Handler.
func (h *Handler) Handle(ctx context.Context, asked admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	r, err := h.read(ctx, asked)
	if err != nil {
		return refuse(r.code(http.StatusInternalServerError), "holdfast cannot judge the request: "+err.Error())
	}
	if r.isProbe() {
		return refuse(http.StatusConflict, h.answerProbe(ctx, r))
	}
	for _, check := range []func(context.Context, request) error{h.checkRequesters, h.checkAuthor} {
		if err := check(ctx, r); err != nil {
			return refuse(http.StatusForbidden, err.Error())
		}
	}
	return h.answer(ctx, r, h.judge(ctx, r))
}

// judge lets the caches say yes, but confirms a no: what it rests on may have changed a moment ago.
// The watch may also bring that change while it is being confirmed, so the judging always comes last.
func (h *Handler) judge(ctx context.Context, r request) []guard.Objection {
	var confirmed guard.Objection
	for began := time.Now(); ; {
		h.Engine.Load()
		objections := slices.DeleteFunc(r.objections(h.Engine), func(o guard.Objection) bool { return h.isAbandoned(ctx, r, o) })
		i := slices.IndexFunc(objections, func(o guard.Objection) bool { return o.Guard.Enforces() })
		if i < 0 || objections[i].RestsOnSame(confirmed) || time.Since(began) > patience {
			return objections
		}
		if isSyncing(objections[i]) {
			time.Sleep(20 * time.Millisecond)
		} else if changed, _ := h.Engine.Recheck(ctx, objections[i]); !changed { // if the read fails, the objection stands
			confirmed = objections[i]
		}
	}
}

func (h *Handler) answer(ctx context.Context, r request, objections []guard.Objection) admission.Response {
	var refusals, warnings []guard.Objection
	for _, o := range objections {
		if o.Guard.Enforces() {
			refusals = append(refusals, o)
		} else {
			warnings = append(warnings, o)
		}
	}
	if len(refusals) > 0 {
		h.report(ctx, r, refusals, "Refused")
		return refuse(r.code(refusalCode(refusals)), refusal(refusals))
	}
	h.report(ctx, r, warnings, "Warned")
	return admission.Allowed("").WithWarnings(warningsOf(warnings)...)
}

// report tells each guard once. The event is on the guard, since a terminating namespace takes none.
func (h *Handler) report(ctx context.Context, r request, objections []guard.Objection, result string) {
	if ptr.Deref(r.DryRun, false) {
		return
	}
	for _, o := range slices.CompactFunc(slices.Clone(objections), func(a, b guard.Objection) bool { return a.Guard.UID == b.Guard.UID }) {
		decisions.WithLabelValues(o.Guard.Name, strings.ToLower(result)).Inc()
		message := printable(fmt.Sprintf("A request by %s: %s", r.UserInfo.Username, sentence(o)))
		h.Events.Event(o.Guard.DeletionGuard, corev1.EventTypeWarning, result, message)
		h.Logger.Debug(ctx, result+". "+message)
	}
}

// refusalCode is never 404, which a collection delete would take for success.
func refusalCode(objections []guard.Objection) int32 {
	if slices.ContainsFunc(objections, func(o guard.Objection) bool { return !o.NotHeldYet && !isSyncing(o) }) {
		return http.StatusForbidden
	}
	return http.StatusConflict
}

// code is 429 for an eviction, since a drain tries again after that one and gives up after any other.
func (r request) code(otherwise int32) int32 {
	if r.SubResource == "eviction" {
		return http.StatusTooManyRequests
	}
	return otherwise
}

var statusReasons = map[int32]metav1.StatusReason{
	http.StatusForbidden:           metav1.StatusReasonForbidden,
	http.StatusConflict:            metav1.StatusReasonConflict,
	http.StatusTooManyRequests:     metav1.StatusReasonTooManyRequests,
	http.StatusInternalServerError: metav1.StatusReasonInternalError,
}

func refuse(code int32, message string) admission.Response {
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &metav1.Status{Code: code, Reason: statusReasons[code], Message: message}}}
}

func isSyncing(o guard.Objection) bool {
	return o.Unknown != nil && o.Unknown.Code == guard.CodeSyncing
}
