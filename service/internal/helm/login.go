package helm

import (
	"context"
	"errors"
	"net/http"
	"os"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/credentials"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

var errLoginUnreadable = errors.New("the registry's login cannot be read from config.json in DOCKER_CONFIG")

// login reads the file for each pull, so a changed one needs no restart. Helm's
// own lookup ignores a damaged file, and quotes a malformed login in its error.
func login(ctx context.Context, host string) (auth.Credential, error) {
	if os.Getenv("DOCKER_CONFIG") == "" {
		return auth.EmptyCredential, nil
	}
	store, err := credentials.NewStoreFromDocker(credentials.StoreOptions{})
	if err != nil {
		return auth.EmptyCredential, errLoginUnreadable
	}
	credential, err := credentials.Credential(store)(ctx, host)
	if err != nil {
		return auth.EmptyCredential, errLoginUnreadable
	}
	return credential, nil
}

// loginProblem is empty if a pull failed for another reason.
func loginProblem(err error) string {
	answer, answered := errors.AsType[*errcode.ErrorResponse](err)
	switch {
	case errors.Is(err, errLoginUnreadable):
		return errLoginUnreadable.Error()
	case errors.Is(err, auth.ErrBasicCredentialNotFound),
		answered && (answer.StatusCode == http.StatusUnauthorized || answer.StatusCode == http.StatusForbidden):
		return "the registry denies access; check the reference and the login in DOCKER_CONFIG"
	}
	return ""
}
