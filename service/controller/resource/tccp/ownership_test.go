package tccp_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/harness"
	"github.com/holdfast-operator/holdfast/integration/sim"
	giantswarm "github.com/holdfast-operator/holdfast/pkg/apis/giantswarm/v1alpha3"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/leftovers"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

const (
	homeMark = "home/org/h7k2q"
	awayMark = "away/org/h7k2q"
	// awaysStack is the stack in a hold or a plan, after an adoption by the management cluster "away".
	awaysStack = stackName + ": belongs to AWSCluster org/h7k2q in management cluster away"
)

var (
	tags      = sim.Action("ec2:CreateTags")
	readsMark = sim.Action("ec2:DescribeVpcs")
	marking   = outcome{Writes: list("CreateTags")}
)

// namesake is an AWSCluster from the same manifest, in another management cluster.
func (w *world) namesake(home string) *world {
	other := *w
	other.home, other.step, other.client, other.runner, other.record, other.objects = home, stackStep, nil, nil, nil, nil
	other.cluster, other.secret = typed[giantswarm.AWSCluster](w.t, w.tenant.AWSCluster()), w.tenant.Secret()
	other.cluster.Name = w.cluster.Name
	inZoneA(&other)
	return &other
}

// adopt makes the passes that an adoption takes, and returns their writes.
func (w *world) adopt() []string {
	w.start().Adopt()
	return append(w.create().Writes, w.create().Writes...)
}

// builtBy010 leaves what version 0.1.0 did: no management cluster in the tags, and no Secret on record.
func builtBy010(w *world) {
	builtInZoneA(w)
	built := w.site.TCCP()
	delete(built.Tags, "holdfast.dev/management-cluster")
	must(w.t, w.site.RemoveStack(stackName))
	seeded, err := w.site.SeedStack(stackName, built.Template, built.Tags, true)
	must(w.t, err)
	w.record["stack"], w.cluster.Status.Provider.Network.VPCID = seeded.ID, seeded.Resources["VPC"]
	delete(w.record, "secret")
}

func adoptedAway(w *world) {
	builtInZoneA(w)
	w.create()
	equal(w.t, marking.Writes, w.namesake("away").adopt())
}

// adoptedHere is a cluster that "away" built.
func adoptedHere(w *world) {
	builder := w.namesake("away")
	builder.create()
	w.finish()
	inZoneA(w)
	equal(w.t, marking.Writes, w.adopt())
}

// setMark tags the VPC as another management cluster's operator would.
func (w *world) setMark(mark string) {
	_, err := ec2.New(awssim.Connect(w.aws.URL("away"), fixture.Region)).CreateTags(&ec2.CreateTagsInput{
		Resources: []*string{new(w.vpc())}, Tags: []*ec2.Tag{{Key: new("holdfast.dev/mark"), Value: &mark}},
	})
	equal(w.t, nil, err)
}

func (w *world) inventories() (states []string) {
	var all v1alpha1.InventoryList
	must(w.t, w.client.List(w.t.Context(), &all))
	for _, inv := range all.Items {
		states = append(states, strings.TrimPrefix(inv.Spec.Identity, w.site.Scope()+"/")+" "+string(inv.Spec.State))
	}
	return states
}

func isMarked(mark string, state v1alpha1.InventoryState) func(*world) {
	return func(w *world) {
		equal(w.t, mark, w.site.Mark())
		equal(w.t, list(stackName+" "+string(state)), w.inventories())
	}
}

func TestTheMarkOfALiveCluster(t *testing.T) {
	ours := isMarked(homeMark, v1alpha1.InventoryActive)
	staysSettled := func(w *world) { ours(w); equal(w.t, outcome{}, w.create()) }
	testCreate(t, stackStep, map[string]behaviour{
		"comes with the stack's creation":   {given: inZoneA, want: building, then: ours},
		"is not written again":              {given: builtInZoneA, then: ours},
		"goes on a stack of version 0.1.0":  {given: builtBy010, want: marking, then: staysSettled},
		"is put back if someone empties it": {given: func(w *world) { adoptedHere(w); w.setMark("") }, want: marking, then: staysSettled},
		"goes on a stack of aws-operator's": {given: func(w *world) { w.seedStack(fixture.Installation, nil); w.force("UPDATE_IN_PROGRESS", "") },
			want: outcome{Code: running.Code, Blockers: running.Blockers, Writes: marking.Writes}, then: ours},
		"is not read while the object polls its own operation": {given: func(w *world) { inZoneA(w); w.create() }, want: running, then: func(w *world) {
			equal(w.t, list("DescribeStacks"), w.calls(everyCall, func() { w.create() }))
		}},
		"says why it cannot be written": {
			given: func(w *world) { builtBy010(w); w.inject(tags, forbidden) },
			want:  outcome{Code: "AWSAccessDenied", NeedsPerson: true, Writes: marking.Writes},
		},
		"must be readable before an update": {
			given: func(w *world) { builtInZoneA(w); w.setCost("1"); w.inject(readsMark, forbidden) },
			want:  needsPerson("AWSAccessDenied"),
		},
		"follows on the VPC if the labels leave the stack no room": {
			given: func(w *world) {
				for i := range 39 {
					w.cluster.Labels[fmt.Sprint(costLabel, i)] = "1"
				}
				inZoneA(w)
				w.create()
				equal(w.t, 46, len(w.site.TCCP().Tags))
				w.finish()
			},
			want: marking, then: staysSettled,
		},

		"holds a namesake in another management cluster": {
			given: func(w *world) { w.namesake("away").create(); inZoneA(w) },
			want:  needsPerson("OwnedElsewhere", awaysStack),
			then:  func(w *world) { equal(w.t, nil, w.inventories()) },
		},
		"changes hands without an update": {given: adoptedHere, then: ours},
		"stops the former home": {
			given: func(w *world) { adoptedAway(w); w.setCost("1") },
			want:  needsPerson("OwnedElsewhere", awaysStack), then: isMarked(awayMark, v1alpha1.InventoryDetached),
		},
		"can be taken back": {given: func(w *world) { adoptedAway(w); w.create(); equal(w.t, marking.Writes, w.adopt()) }, then: ours},
		"is brought up to date by an update that is due anyway": {given: func(w *world) { adoptedHere(w); w.setCost("1") }, want: updating, then: func(w *world) {
			w.finish()
			staysSettled(w)
			equal(w.t, "home", w.site.TCCP().Tags["holdfast.dev/management-cluster"])
		}},
		"survives an update that rolls back": {
			given: func(w *world) { adoptedHere(w); w.setCost("1"); w.site.FailNextUpdate("no") },
			want:  updating,
			then: func(w *world) {
				w.finish()
				equal(w.t, "CFUpdateFailed", w.create().Code)
				ours(w)
			},
		},
		"a stack that rolled back has no VPC, and is adopted all the same": {
			given: func(w *world) {
				w.site.FailNextCreate("no")
				w.namesake("away").create()
				w.finish()
				inZoneA(w)
				equal(w.t, "OwnedElsewhere", w.create().Code)
				equal(w.t, nil, w.adopt())
				w.runner.Clock.Step(time.Minute)
				equal(w.t, deleteSent.Writes, w.create().Writes)
				w.finish()
			},
			want: building, then: ours,
		},
	})
}

func TestTheMarkInATeardown(t *testing.T) {
	spared := plan{}
	testDelete(t, stackStep, map[string]behaviour{
		"goes on a stack of version 0.1.0 first": {
			given: builtBy010, plan: deletesStack,
			want: outcome{Code: "CFDelete", Blockers: list(stackName), Writes: append(list("CreateTags"), deleteSent.Writes...)},
			then: isMarked(homeMark, v1alpha1.InventoryDeleting),
		},
		"needs no new permission": {
			given: func(w *world) { builtBy010(w); w.inject(tags, forbidden); equal(w.t, "CFDelete", w.delete().Code) },
			plan:  deletesStack, want: deleting,
		},
		"an adoption does need it": {
			given: func(w *world) { w.namesake("away").create(); w.finish(); w.inject(tags, forbidden); w.start().Adopt() },
			plan:  deletesStack, want: outcome{Code: "AWSAccessDenied", NeedsPerson: true, Writes: marking.Writes},
		},
		"must be readable": {
			given: func(w *world) { w.build(); w.inject(readsMark, forbidden) },
			plan:  plan{Deletes: list(stackName), Unknown: true}, want: needsPerson("AWSAccessDenied"),
		},
		"is not read while CloudFormation deletes": {given: func(w *world) { w.build(); w.delete() }, plan: deletesStack, want: deleting, then: func(w *world) {
			equal(w.t, list("DescribeStacks"), w.calls(everyCall, func() { w.delete() }))
		}},
		"lets a namesake go":      {given: func(w *world) { w.namesake("away").create(); w.finish() }, plan: spared},
		"lets the former home go": {given: adoptedAway, plan: spared, then: isMarked(awayMark, v1alpha1.InventoryDetached)},
		"stops the former home after its deletion failed": {
			given: func(w *world) {
				w.build()
				w.delete()
				w.force("DELETE_FAILED", "")
				w.setMark(awayMark)
				w.runner.Clock.Step(time.Hour)
			},
			plan: spared, then: isMarked(awayMark, v1alpha1.InventoryDetached),
		},
		"stays the adopter's when the VPC is gone and the stack is not": {
			given: func(w *world) {
				adoptedHere(w)
				w.delete()
				w.force("DELETE_FAILED", "")
				w.inject(readsMark, sim.Fault{Effect: sim.Refuse, Status: 400, Code: "InvalidVpcID.NotFound"})
				equal(w.t, "CFDeleteFailed", w.delete().Code)
				w.runner.Clock.Step(time.Hour)
				equal(w.t, list("DeleteStack"), w.delete().Writes)
				w.finish()
			},
			then: func(w *world) { equal(w.t, list(stackName+" Deleted"), w.inventories()) },
		},
	})
}

func volumesOnly(*world) resource.Interface { return leftovers.New("volumes", (*aws.Client).Volumes) }

func TestAnAdoptionElsewhereStopsARunningPass(t *testing.T) {
	w := newWorld(t, volumesOnly)
	w.build()
	w.site.AddVolume("", w.site.Owned())
	second := w.site.AddVolume("", w.site.Owned())
	w.inject(sim.Action("ec2:DeleteVolume"), sim.Fault{Times: 1, After: func(sim.Call) { w.setMark(awayMark) }})

	equal(t, outcome{Code: "OwnerUnconfirmed", Writes: list("DeleteVolume", "CreateTags")}, w.delete())
	equal(t, outcome{}, w.delete())
	equal(t, true, w.site.Exists(second))
	isMarked(awayMark, v1alpha1.InventoryDetached)(w)
}

func TestLeftoversWithoutAStack(t *testing.T) {
	onlyAVolume := func(w *world) {
		w.as("volume", w.site.AddVolume("", w.site.Owned()))
		must(w.t, w.site.RemoveStack(stackName))
	}
	deleted := behaviour{plan: plan{Deletes: list("volume")}, want: outcome{Writes: list("DeleteVolume")}}
	with := func(b behaviour, given func(*world)) behaviour { b.given = given; return b }
	testDelete(t, volumesOnly, map[string]behaviour{
		"are the Inventory's": with(deleted, func(w *world) { w.build(); w.create(); onlyAVolume(w) }),
		"are found by an object whose record was lost": with(deleted, func(w *world) {
			w.build()
			onlyAVolume(w)
			w.record, w.cluster.Status, w.cluster.Finalizers = nil, giantswarm.AWSClusterStatus{}, list("operatorkit.giantswarm.io/holdfast-tccp")
		}),
		"are not a former home's": {given: func(w *world) {
			w.build()
			w.create()
			w.setMark(awayMark)
			w.create()
			onlyAVolume(w)
		}},
		"are not a namesake's": {given: func(w *world) { w.namesake("away").create(); w.finish(); onlyAVolume(w) }},
		"wait while the stack may only be hidden, even if its step is abandoned": {
			given: func(w *world) {
				w.build()
				w.as("volume", w.site.AddVolume("", w.site.Owned()))
				w.hideStack()
				w.start().Abandon("stack")
			},
			plan: deleted.plan, want: outcome{Code: "OwnerUnconfirmed"},
		},
	})
}

func TestACopyInTheSameManagementCluster(t *testing.T) {
	// restore returns a copy of the object under another name, with its annotations.
	restore := func(w *world, name string) *world {
		builtInZoneA(w)
		w.create()
		restored := *w
		restored.cluster, restored.runner, restored.record = harness.Backup(w.cluster), nil, nil
		restored.cluster.Name = name
		return &restored
	}
	t.Run("holds, and goes without a write", func(t *testing.T) {
		restored := restore(newWorld(t, stackStep), "copy")
		equal(t, needsPerson("OwnedByAnother", stackName+": belongs to AWSCluster org/h7k2q"), restored.create())
		equal(t, outcome{}, restored.delete())
		isMarked(homeMark, v1alpha1.InventoryActive)(restored)
	})
	for _, length := range []int{4, 215, 216, 252, 253} {
		t.Run(fmt.Sprint("adopts without an update under a name of length ", length), func(t *testing.T) {
			w := newWorld(t, stackStep)
			w.home = "1f0c6e52-7d0e-4b53-9d43-5a8f7f0b2c11"
			restored := restore(w, strings.Repeat("n", length))
			equal(t, marking.Writes, restored.adopt())
			equal(t, outcome{}, restored.create())
			equal(t, "OwnedByAnother", w.create().Code)
			equal(t, outcome{}, w.delete())
			equal(t, deleteSent, restored.delete())
		})
	}
	t.Run("the longest name is recognised in the stack's tags", func(t *testing.T) {
		w := newWorld(t, stackStep)
		w.cluster.Name = strings.Repeat("n", 253)
		builtInZoneA(w)
		equal(t, outcome{}, w.create())
	})
}

func TestAnObjectThatBuiltNothingCanTakeAnotherID(t *testing.T) {
	relabel := func(w *world) {
		w.tenant.ID, w.cluster.Labels[fixture.ClusterLabel] = "other", "other"
		w.save()
		inZoneA(w)
	}
	buildsOther := outcome{Code: "CFInProgress", Blockers: list("cluster-other-tccp"), Writes: list("CreateStack")}
	onlyOther := func(w *world) { equal(w.t, list("cluster-other-tccp Active"), w.inventories()) }
	createOnce := func(w *world, fault sim.Fault) {
		inZoneA(w)
		fault.Times = 1
		w.inject(creates, fault)
		w.create()
	}
	testCreate(t, stackStep, map[string]behaviour{
		"after AWS refused": {given: func(w *world) { createOnce(w, forbidden); relabel(w) }, want: buildsOther, then: onlyOther},
		"after another management cluster won the name": {
			given: func(w *world) {
				createOnce(w, sim.Fault{Effect: sim.LoseRequest})
				w.namesake("away").create()
				equal(w.t, "OwnedElsewhere", w.create().Code)
				relabel(w)
			},
			want: buildsOther, then: onlyOther,
		},
		"but not while its create may yet take effect": {
			given: func(w *world) { createOnce(w, sim.Fault{Effect: sim.LoseRequest}); relabel(w) },
			want:  needsPerson("IdentityChanged"),
		},
	})
}
