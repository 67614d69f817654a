package awssim

import (
	"fmt"
	"net/http"

	"github.com/giantswarm/microerror"
)

var notFoundError = &microerror.Error{Kind: "notFoundError"}

// refusal is an error as AWS would send it.
type refusal struct {
	status        int
	code, message string
}

func (e *refusal) Error() string { return e.code + ": " + e.message }

func refuse(code, format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, code: code, message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *refusal { return refuse("ValidationError", format, args...) }

func (e *refusal) withStatus(status int) *refusal {
	e.status = status
	return e
}
