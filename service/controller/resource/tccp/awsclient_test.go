package tccp_test

import (
	"strings"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/childstacks"
)

func childStacksStep(*world) resource.Interface { return childstacks.New() }

func TestCredentialsBadInput(t *testing.T) {
	withID := func(id string) func(*world) { return func(w *world) { w.cluster.Labels[fixture.ClusterLabel] = id } }
	withRole := func(arn string) func(*world) { return func(w *world) { w.secret.Data[fixture.RoleKey] = []byte(arn) } }
	for name, tc := range map[string]struct {
		spoil func(*world)
		code  string
	}{
		"a missing Secret":   {func(w *world) { w.secret.Name = "other" }, "SecretMissing"},
		"a user for a role":  {withRole("arn:aws:iam::12:user/x"), "RoleInvalid"},
		"a key for a role":   {withRole("AKIAPASTED"), "RoleInvalid"},
		"an empty label":     {withID(""), "ClusterLabelInvalid"},
		"an illegal label":   {withID("a_b.c"), "ClusterLabelInvalid"},
		"an over-long label": {withID("a2345678901234567890"), "ClusterLabelInvalid"},
		"an illegal region":  {func(w *world) { w.cluster.Spec.Provider.Region = "Frankfurt" }, "RegionInvalid"},
		"a denied role": {func(w *world) {
			const role = "arn:aws:iam::000000000000:role/holdfast-management"
			withRole(role)(w)
			w.aws.DenyRole(role)
		}, "AWSAccessDenied"},
		"a Secret without a namespace": {func(w *world) { w.cluster.Spec.Provider.CredentialSecret.Namespace = "" }, "SecretNotAllowed"},
		"a Secret in another's namespace": {func(w *world) {
			w.secret.Namespace, w.cluster.Spec.Provider.CredentialSecret.Namespace = "other", "other"
			delete(w.record, "secret") // as version 0.1.0 left it
		}, "SecretNotAllowed"},
	} {
		held := func(w *world, got outcome) {
			got.Blockers = nil
			equal(w.t, needsPerson(tc.code), got)
			equal(w.t, false, strings.Contains(w.last.Hold.Message, "AKIA"))
		}
		t.Run(name+" holds a new cluster, which can still be deleted", func(t *testing.T) {
			w := newWorld(t, stackStep)
			tc.spoil(w)
			held(w, w.create())
			equal(t, outcome{}, w.delete())
		})
		t.Run(name+" holds a built cluster, and its teardown only if the record is no help", func(t *testing.T) {
			w := newWorld(t, stackStep)
			w.build()
			tc.spoil(w)
			held(w, w.create())
			if strings.HasSuffix(name, "label") || strings.HasSuffix(name, "region") || name == "a Secret without a namespace" {
				equal(t, deleteSent, w.delete())
				return
			}
			equal(t, plan{Deletes: list(stackName), Unknown: true}, w.plan())
			held(w, w.delete())
		})
	}
}

func TestCredentialsCreate(t *testing.T) {
	isProtected := func(w *world) bool {
		must(w.t, w.client.Get(w.t.Context(), client.ObjectKeyFromObject(w.secret), w.secret))
		return len(w.secret.Finalizers) > 0
	}
	testCreate(t, childStacksStep, map[string]behaviour{
		"protects the Secret, which a plan does not": {
			given: func(w *world) { w.plan(); equal(w.t, false, isProtected(w)) },
			then:  func(w *world) { equal(w.t, true, isProtected(w)) },
		},
		"assumes the role once": {then: func(w *world) { equal(w.t, nil, w.calls(sim.Action("sts:AssumeRole"), func() { w.create() })) }},
		"accepts a Secret in an allowed namespace": {given: func(w *world) {
			w.secret.Namespace, w.cluster.Spec.Provider.CredentialSecret.Namespace = "giantswarm", "giantswarm"
		}},
	})
}

func TestCredentialsDelete(t *testing.T) {
	changed := func(change func(*world)) behaviour {
		return behaviour{given: func(w *world) { w.build(); change(w) }, plan: plan{Deletes: list(stackName), Unknown: true}, want: needsPerson("IdentityChanged")}
	}
	testDelete(t, stackStep, map[string]behaviour{
		"does not look in another account":      changed(func(w *world) { w.secret.Data[fixture.RoleKey] = []byte("arn:aws:iam::999999999999:role/holdfast") }),
		"does not look as another installation": changed(func(w *world) { w.settings.Installation = "other" }),

		"a VPC id from an earlier operator rules out going without credentials": {
			given: func(w *world) { w.secret.Name, w.cluster.Status.Provider.Network.VPCID = "other", "vpc-earlier" },
			plan:  plan{Unknown: true}, want: needsPerson("SecretMissing", "credential-000000000000"),
		},
		"a cluster that built nothing still waits for its turn to look": {given: func(w *world) { w.occupy(places) }, want: outcome{Code: "AWSAccountBusy"}},
	})
}
