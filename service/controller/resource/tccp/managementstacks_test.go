package tccp_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
)

func (w *world) managementStack(name string) awssim.Stack {
	found, _ := w.management.Region.Stack(name)
	return found
}

func routed(w *world) {
	peered(w)
	w.earlier(tccpfStep)
}

// namesakeElsewhere is a cluster that aws-operator built with the same id, in another account.
func namesakeElsewhere(w *world) {
	managed(w)
	_, err := w.aws.Region("555555555555", fixture.Region).SeedUpstream(awssim.Upstream{Cluster: w.site.Seed(), Management: w.management})
	must(w.t, err)
	w.earlier(keyStep)
}

const harborsOwn = `: belongs to cluster "h7k2q" of installation "harbor"`

func TestTccpiCreate(t *testing.T) {
	creating := outcome{Code: "CFInProgress", Blockers: list(roleStack), Writes: list("CreateStack")}
	testCreate(t, tccpiStep, map[string]behaviour{
		"builds a protected stack in the management account": {given: withKey, want: creating, then: func(w *world) {
			built := w.managementStack(roleStack)
			equal(w.t, true, built.Protected)
			equal(w.t, list(built.ID, fixture.ManagementAccount), list(w.last.Record["tccpi.stack"], w.last.Record["tccpi.account"]))
			equal(w.t, "", w.last.Record["stack"])
		}},
		"a failed creation is not the role": {
			given: func(w *world) {
				withKey(w)
				w.management.Region.FailNextCreate("no")
				w.create()
				w.finish()
				equal(w.t, "CFCreateFailed", w.create().Code)
				w.runner.Clock.Step(time.Minute)
			},
			want: outcome{Code: "CFInProgress", Blockers: list(roleStack), Writes: deleteSent.Writes},
		},
		"adopts aws-operator's as it is":               {given: fromUpstream},
		"leaves a namesake's in another account alone": {given: namesakeElsewhere, want: needsPerson("StackNotOurs", roleStack+harborsOwn)},
	})
}

func TestTccpiNeedsOnePlaceAndNoneInTheManagementAccount(t *testing.T) {
	w := newWorld(t, tccpiStep)
	managed(w)
	w.occupy(places - 1)
	w.occupyIn(fixture.ManagementAccount, places)
	equal(t, list("CreateStack"), w.create().Writes)
}

func TestTccpfCreate(t *testing.T) {
	const base = "h7k2q.k8s." + fixture.Domain + "."
	inProgress := outcome{Code: "CFInProgress", Blockers: list(routesStack)}
	testCreate(t, tccpfStep, map[string]behaviour{
		"routes to the private subnets, and delegates the domain": {given: peered, want: inProgress.after("CreateStack"), then: func(w *world) {
			w.converge(w.create)
			equal(w.t, list("GuestNSRecordSet", "PrivateRoute0", "PrivateRoute1", "TenantAPIServerRecordSet", "TenantIngressRecordSet"),
				slices.Sorted(maps.Keys(w.managementStack(routesStack).Resources)))
			equal(w.t, true, w.management.Region.Exists(w.management.PublicZone+"/"+base+"/NS"))
			equal(w.t, true, w.management.Region.Exists(w.management.PrivateZone+"/api."+base+"/CNAME"))
		}},
		"without Route 53, has only the routes of the named tables": {
			given: func(w *world) {
				managed(w)
				w.settings.TCCP.Route53, w.settings.TCCP.ManagementRouteTables = false, list("harbor_private_1")
				w.earlier(keyStep, tccpiStep, stackStep)
			},
			want: inProgress.after("CreateStack"),
			then: func(w *world) {
				equal(w.t, list("PrivateRoute0"), slices.Collect(maps.Keys(w.managementStack(routesStack).Resources)))
			},
		},
		"a new zone adds routes to aws-operator's in one update, and cuts none": {
			given: func(w *world) {
				w.upstream(awssim.Upstream{Zones: "b"})
				w.earlier(stackStep)
			},
			want: inProgress.after(updating.Writes...),
			then: func(w *world) {
				before := w.managementStack(routesStack).Resources
				equal(w.t, nil, w.converge(w.create))
				after := w.managementStack(routesStack).Resources
				equal(w.t, 7, len(after))
				for _, logicalID := range list("PrivateRoute0", "PrivateRoute1", "GuestNSRecordSet") {
					equal(w.t, before[logicalID], after[logicalID])
				}
			},
		},
		"a route is deleted only with approval": {
			given: func(w *world) { routed(w); w.settings.TCCP.ManagementRouteTables = list("harbor_private_0") },
			want:  awaitsApproval("PrivateRoute1: is deleted"),
			then: func(w *world) {
				// The stack is then as it was, and the change set goes.
				restarted := *w
				restarted.runner, restarted.settings.TCCP.ManagementRouteTables, restarted.record = nil, nil, w.last.Record
				equal(w.t, outcome{Writes: list("DeleteChangeSet")}, restarted.create())
			},
		},
		"follows a peering that was built anew": {
			given: func(w *world) {
				routed(w)
				must(w.t, w.site.RemoveStack(stackName))
				w.earlier(stackStep)
			},
			want: inProgress.after(updating.Writes...),
			then: func(w *world) { equal(w.t, nil, w.converge(w.create)) },
		},
		"does not take another cluster's traffic": {
			given: func(w *world) {
				peered(w)
				there := w.management.Region
				peering := w.as("theirs", there.AddPeering(w.management.VPC, "vpc-elsewhere", "active", nil))
				there.AddRoute(w.as("table", w.management.RouteTables[0]), "10.1.0.0/16", peering)
			},
			want: needsPerson("RouteTaken", "table/10.1.0.0/16: leads to theirs"),
		},
	})
}

func TestManagementStacksDelete(t *testing.T) {
	for name, step := range map[string]func(*world) resource.Interface{roleStack: tccpiStep, routesStack: tccpfStep} {
		sent := func(given func(*world)) behaviour {
			return behaviour{given: given, plan: plan{Deletes: list(name)}, want: outcome{Code: "CFDelete", Blockers: list(name), Writes: deleteSent.Writes}, then: func(w *world) {
				equal(w.t, nil, w.converge(w.delete))
				equal(w.t, "", w.managementStack(name).ID)
			}}
		}
		t.Run(name, func(t *testing.T) {
			testDelete(t, step, map[string]behaviour{
				"deletes its own":                            sent(routed),
				"deletes aws-operator's":                     sent(fromUpstream),
				"keeps a namesake's in another account":      {given: namesakeElsewhere, plan: plan{Keeps: list(name + harborsOwn)}},
				"a cluster that has only its stack has none": {given: func(w *world) { w.build() }},
			})
		})
	}
}
