package armsim

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/holdfast-operator/holdfast/integration/sim"
)

// object is a JSON document on its way out.
type object = map[string]any

// reference is how one resource points at another.
type reference struct {
	ID string `json:"id"`
}

// refusal is an ARM error.
type refusal struct {
	Code    string     `json:"code"`
	Message string     `json:"message"`
	Details []*refusal `json:"details,omitempty"`

	status     int
	retryAfter time.Duration
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func badRequest(code, format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, code, format, args...)
}

func conflict(code, format string, args ...any) *refusal {
	return refuse(http.StatusConflict, code, format, args...)
}

func notModelled(what string) *refusal {
	return refuse(http.StatusNotImplemented, "NotImplemented", "The simulator does not model %s.", what)
}

func throttled(wait time.Duration) *refusal {
	r := refuse(http.StatusTooManyRequests, "SubscriptionRequestsThrottled", "Too many requests were sent for this subscription.")
	r.retryAfter = max(wait, time.Second)
	return r
}

func refusalFor(f sim.Fault) *refusal {
	switch f.Effect {
	case sim.Throttle:
		return throttled(f.RetryAfter)
	case sim.Refuse:
		return refuse(max(f.Status, http.StatusBadRequest), f.Code, "%s", f.Message)
	}
	return refuse(http.StatusInternalServerError, "InternalServerError", "An internal server error occurred.")
}

func (r *refusal) Error() string { return r.Code + ": " + r.Message }

func (r *refusal) withDetail(code string) *refusal {
	r.Details = append(r.Details, &refusal{Code: code, Message: r.Message})
	return r
}

// write sends the error and returns its code for the call log.
func (r *refusal) write(w http.ResponseWriter) string {
	if r.Code == "ResourceNotFound" || r.Code == "ResourceGroupNotFound" {
		w.Header().Set("x-ms-failure-cause", "gateway")
	}
	setRetryAfter(w, r.retryAfter)
	writeJSON(w, r.status, object{"error": r})
	return r.Code
}

func setRetryAfter(w http.ResponseWriter, wait time.Duration) {
	if wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
	}
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // plain data, into a buffer
}
