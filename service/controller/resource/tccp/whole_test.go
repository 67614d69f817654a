package tccp_test

import (
	"bytes"
	stdflag "flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/addresses"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/bucket"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/kmskey"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/tccpf"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/tccpi"
)

const (
	roleStack   = "cluster-h7k2q-tccpi"
	routesStack = "cluster-h7k2q-tccpf"
	bootBucket  = awssim.HomeAccount + "-g8s-h7k2q"
	logBucket   = bootBucket + "-access-logs"
)

// TestMain reports the documented permissions that no step test has used, if all of them have run.
func TestMain(m *testing.M) {
	code := m.Run()
	if policies := fixture.Policies(); code == 0 && stdflag.Lookup("test.run").Value.String()+stdflag.Lookup("test.skip").Value.String()+stdflag.Lookup("test.list").Value.String() == "" {
		for name, policy := range map[string]*awssim.Policy{"holdfast": policies.Own, "a cluster": policies.Tenant, "a whole cluster": policies.WholeTenant, "the management role": policies.Management} {
			if unused := policy.Unused(); len(unused) > 0 {
				fmt.Printf("FAIL: docs/tccp-permissions.md gives %s permissions that no call uses: %s\n", name, unused)
				code = 1
			}
		}
	}
	os.Exit(code)
}

func keyStep(*world) resource.Interface { return kmskey.New() }
func logBucketStep(w *world) resource.Interface {
	return bucket.NewLog(w.settings.TCCP, w.clusters.SameName)
}
func bootBucketStep(w *world) resource.Interface { return bucket.NewBoot(w.clusters.SameName) }
func tccpiStep(*world) resource.Interface        { return tccpi.New() }
func tccpfStep(*world) resource.Interface        { return tccpf.New() }

func addressesStep(w *world) resource.Interface { return addresses.New(w.client, w.settings.TCCP) }

// managed gives the world a management account, and the settings that go with it.
func managed(w *world) {
	w.management = fixture.AddManagement(w.aws)
	w.settings.TCCP = flag.Defaults().TCCP
	w.settings.TCCP.ManagementRole, w.settings.TCCP.Route53 = fixture.ManagementRole, true
	w.add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "giantswarm"}})
}

// earlier has some steps build all that they can, in a deployment of their own, and keeps what they stored.
func (w *world) earlier(steps ...func(*world) resource.Interface) {
	builder := *w
	builder.before, builder.step, builder.objects = steps[:len(steps)-1], steps[len(steps)-1], nil
	builder.cluster, builder.secret = w.cluster.DeepCopy(), w.tenant.Secret()
	inZoneA(&builder)
	builder.converge(builder.create)
	w.thaw, w.record, w.cluster.Status = builder.thaw, builder.last.Record, builder.cluster.Status
}

// converge makes passes until one finishes, and returns their writes.
func (w *world) converge(pass func() outcome) (writes []string) {
	w.t.Helper()
	for range 8 {
		got := pass()
		if writes = append(writes, got.Writes...); got.Code == "" {
			return writes
		}
		w.finish()
	}
	w.t.Fatalf("still held: %+v, %v", w.last.Hold, w.last.Err)
	return nil
}

// peered is a control-plane stack that holdfast built with a management account.
func peered(w *world) {
	managed(w)
	w.earlier(keyStep, tccpiStep, stackStep)
	inZoneA(w)
}

// upstream seeds all that aws-operator builds, for an object that has no record of it.
func (w *world) upstream(u awssim.Upstream) awssim.UpstreamCluster {
	if w.management.Region == nil {
		managed(w)
	}
	u.Cluster, u.Management = w.site.Seed(), w.management
	built, err := w.site.SeedUpstream(u)
	must(w.t, err)
	w.as("key", built.Key)
	inZoneA(w)
	// The first pass marks the VPC, which is not what these tests are about.
	w.earlier(childStacksStep)
	return built
}

func fromUpstream(w *world) { w.upstream(awssim.Upstream{}) }

// answeredBy is a proxy that answers a call itself, so that AWS never gets it.
func answeredBy(body string) sim.Fault {
	return sim.Fault{Effect: sim.Fail, Rewrite: func(_ *http.Request, reply *httptest.ResponseRecorder) {
		reply.Code, reply.Body = http.StatusOK, bytes.NewBufferString(body)
	}}
}

// upstreamsTags are the standard ones, without an owner mark.
func upstreamsTags(installation string) awssim.Tags {
	return awssim.Tags{"giantswarm.io/cluster": "h7k2q", "giantswarm.io/installation": installation, "kubernetes.io/cluster/h7k2q": "owned"}
}

// kept lists what the object's TeardownRecords say was left on purpose.
func (w *world) kept() (names []string) {
	var records v1alpha1.TeardownRecordList
	must(w.t, w.client.List(w.t.Context(), &records))
	for _, record := range records.Items {
		if record.Spec.Action == v1alpha1.ActionKeep {
			names = append(names, w.names(record.Spec.Left[0].Resources)...)
		}
	}
	return names
}

// keeping is a teardown that finishes, and leaves something that its plan and a record name.
func keeping(given func(*world), names ...string) behaviour {
	return behaviour{given: given, plan: plan{Keeps: names}, then: func(w *world) { equal(w.t, names, w.kept()) }}
}

func TestManagementCreate(t *testing.T) {
	unknown := needsPerson("InstallationUnknown")
	builtNothing := func(w *world) {
		equal(w.t, nil, w.site.Remaining())
		equal(w.t, outcome{}, w.delete())
	}
	testCreate(t, keyStep, map[string]behaviour{
		"without a role, builds no part and says so": {then: func(w *world) {
			equal(w.t, true, strings.Contains(w.last.Remarks["management"], "--tccp-management-role"))
			builtNothing(w)
		}},
		"builds nothing without the management VPC": {given: func(w *world) { managed(w); w.settings.Installation = "typo" }, want: unknown, then: builtNothing},
		"builds nothing without a parent zone":      {given: func(w *world) { managed(w); w.cluster.Spec.Cluster.DNS.Domain = "example.com" }, want: unknown, then: builtNothing},
		"a named route table must exist":            {given: func(w *world) { managed(w); w.settings.TCCP.ManagementRouteTables = list("harbor_private_0", "typo") }, want: unknown},
		"does not guess between two parent zones":   {given: func(w *world) { managed(w); w.management.Region.AddHostedZone(fixture.Domain, nil) }, want: unknown},
		"refuses an id that no bucket can have":     {given: func(w *world) { managed(w); w.cluster.Labels[fixture.ClusterLabel] = "H7k2q" }, want: needsPerson("StackSpecInvalid")},
		"sends the external id that the role asks for": {given: func(w *world) {
			managed(w)
			w.aws.RequireExternalID(fixture.ManagementRole, "tide")
			w.settings.TCCP.ManagementExternalID = "tide"
			w.earlier(keyStep)
		}},
		"keeps to the management account that it built in": {
			given: func(w *world) { managed(w); w.earlier(keyStep); w.record["managementAccount"] = "555555555555" },
			want:  needsPerson("ManagementAccountNeeded"),
		},
		"a cluster with only a key has built something": {
			given: func(w *world) { managed(w); w.earlier(keyStep); w.cluster.Labels[fixture.ClusterLabel] = "other" },
			want:  needsPerson("IdentityChanged"),
		},
	})
}

func TestManagementDelete(t *testing.T) {
	needed := needsPerson("ManagementAccountNeeded")
	withoutRole := func(w *world) { w.settings.TCCP.ManagementRole = "" }
	testDelete(t, keyStep, map[string]behaviour{
		"holds for what aws-operator built, and names the setting": {
			given: func(w *world) { fromUpstream(w); withoutRole(w) },
			plan:  plan{Unknown: true}, want: needed,
			then: func(w *world) {
				equal(w.t, true, strings.Contains(w.last.Hold.Message, "--tccp-management-role"))
				w.runner.Abandon("management")
				equal(w.t, outcome{}, w.delete())
			},
		},
		"holds if only aws-operator's finalizer shows that it may have begun": {
			given: func(w *world) { w.cluster.Finalizers = list(key.AWSOperatorFinalizer) },
			plan:  plan{Unknown: true}, want: needed,
		},
		"does not look for aws-operator's stacks in another account than the peering's": {
			given: func(w *world) {
				fromUpstream(w)
				delete(w.record, "managementAccount")
				w.settings.TCCP.ManagementRole = "arn:aws:iam::555555555555:role/holdfast-management"
			},
			plan: plan{Deletes: list("key: can be restored for 7 days")}, want: needed,
		},
		"a cluster that has only its stack needs no management account": {given: func(w *world) {
			w.build()
			managed(w)
			w.aws.DenyRole(fixture.ManagementRole)
		}},
		"a cluster with only a key does not go without its credentials": {
			given: func(w *world) {
				managed(w)
				w.earlier(keyStep)
				w.as("key", w.record["key"])
				w.inject(describes, forbidden)
			},
			plan: plan{Deletes: list("key: can be restored for 7 days"), Unknown: true}, want: needsPerson("AWSAccessDenied"),
		},
	})
}

func TestAPeeredStackGoesWithItsPodRangeAndZones(t *testing.T) {
	w := newWorld(t, stackStep)
	peered(w)
	parts := w.site.TCCP().Resources
	equal(t, true, len(parts) > 0)
	w.converge(w.delete)
	for name, id := range parts {
		if slices.Contains(w.site.Remaining(), id) {
			t.Errorf("%s is left", name)
		}
	}
}

func TestAnExternalID(t *testing.T) {
	require := func(sent string) func(*world) {
		return func(w *world) {
			w.aws.RequireExternalID(w.tenant.Role(), "ebb-tide")
			w.secret.Data[key.AWSExternalIDKey] = []byte(sent)
			inZoneA(w)
		}
	}
	testCreate(t, stackStep, map[string]behaviour{
		"is sent from the Secret": {given: require(" ebb-tide\n"), want: building, then: func(w *world) {
			// Another Secret for the role must not get the session that this one has opened.
			equal(w.t, needsPerson("AWSAccessDenied"), w.namesake("away").create())
		}},
		"must be the right one": {given: require("flood"), want: needsPerson("AWSAccessDenied")},
		"must be well-formed":   {given: require("ebb tide"), want: needsPerson("RoleInvalid")},
	})
}
