package gardenlet_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/bootstraptoken"
)

// Gardener takes a token's id from the SHA-256 of "garden--eu". Version 0.1.0 took it from that of "eu".
const (
	tokenID     = "bac8e5"
	theToken    = "Secret kube-system/bootstrap-token-" + tokenID
	formerToken = "Secret kube-system/bootstrap-token-4d0282"
)

func tokenStep(*world) resource.Interface { return bootstraptoken.New() }

func tokenFor(seed string) func(*world) {
	return func(w *world) { w.garden.add(theToken, data("description", `A token for seed "`+seed+`".`)) }
}

func TestTokenCreate(t *testing.T) {
	issued, replaced := wrote("garden: POST "+theToken), wrote("garden: PUT "+theToken)
	testCreate(t, tokenStep, behaviours{
		"issues a token for 24 hours": {want: issued, then: func(w *world) {
			token := w.garden.secretValue(theToken, "token-id") + "." + w.garden.secretValue(theToken, "token-secret")
			w.equal("a well-formed token", true, regexp.MustCompile(`^`+tokenID+`\.[a-z0-9]{16}$`).MatchString(token))
			w.equal("type", "bootstrap.kubernetes.io/token", field(w.garden.get(theToken), "type"))
			w.equal("expiry", w.runner.Clock.Now().Add(24*time.Hour).UTC().Format(time.RFC3339), w.garden.secretValue(theToken, "expiration"))
		}},
		"replaces it in its last hour, and no sooner": {want: issued, then: func(w *world) {
			first := w.garden.secretValue(theToken, "token-secret")
			w.runner.Clock.Step(23*time.Hour - time.Minute)
			w.equal("before", outcome{}, w.create())
			w.runner.Clock.Step(2 * time.Minute)
			w.equal("after", replaced, w.create())
			w.equal("the same secret", false, first == w.garden.secretValue(theToken, "token-secret"))
		}},
		"replaces one whose expiry is unreadable":       {given: func(w *world) { w.garden.add(theToken, ours, data("expiration", "soon")) }, want: replaced},
		"takes over this Seed's token":                  {given: tokenFor("eu"), want: replaced, then: func(w *world) { w.equal("owner", "ours", w.garden.owners(theToken)) }},
		"waits for another Seed's token of the same id": {given: tokenFor("eu-2"), want: waits("TokenTaken", theToken)},
		"deletes the token once the gardenlet has its certificate": {
			given: func(w *world) { w.garden.add(theToken, ours); w.seed.add(certificateSecret, data("kubeconfig", "x")) },
			want:  wrote("garden: DELETE " + theToken),
		},
		"replaces its token of the former id":                          {given: func(w *world) { w.garden.add(formerToken, ours) }, want: wrote("garden: POST "+theToken, "garden: DELETE "+formerToken)},
		"spares another's token of the former id":                      {given: func(w *world) { w.garden.add(formerToken, theirs) }, want: issued},
		"issues none if it cannot tell whether there is a certificate": {given: func(w *world) { w.seed.refuse("GET "+certificateSecret, 403) }, want: forbidden},
	})
}

func TestTokenDelete(t *testing.T) {
	deleted := wrote("garden: DELETE " + theToken)
	testDelete(t, tokenStep, behaviours{
		"deletes its own":                          {given: func(w *world) { w.garden.add(theToken, ours) }, plan: deletes(theToken), want: deleted},
		"deletes that of a Seed that it took over": {given: tokenFor("eu"), plan: deletes(theToken), want: deleted},
		"spares that of a Seed that it did not":    {given: func(w *world) { tokenFor("eu")(w); w.neverInstalled() }},
		"deletes its own of the former id":         {given: func(w *world) { w.garden.add(formerToken, ours) }, plan: deletes(formerToken), want: wrote("garden: DELETE " + formerToken)},
		"spares another Seed's":                    {given: tokenFor("eu-2")},
		"does not take a refusal for absence":      {given: func(w *world) { w.garden.refuse("GET "+theToken, 403) }, plan: unknown, want: forbidden},
	})
}
