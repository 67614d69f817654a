package clean

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/pkg/internal/fleet"
	"github.com/holdfast-operator/holdfast/pkg/lease"
)

func ref(kind, name string) hold.Ref { return hold.Ref{Kind: kind, Name: name} }

func scanned() v1alpha1.OrphanedCluster {
	const ours = v1alpha1.AttributionRecord
	return v1alpha1.OrphanedCluster{Chain: "tccp", Name: "h7k2q", Account: "1", Region: "r", Things: []v1alpha1.OrphanedThing{
		{Ref: ref("Stack", "stack"), Attribution: ours},
		{Ref: ref("NATGateway", "nat"), Attribution: ours, PartOf: "stack"},
		{Ref: ref("Volume", "data"), Attribution: ours},
		{Ref: ref("Volume", "named"), Attribution: v1alpha1.AttributionName},
		{Ref: ref("SecurityGroup", "tagged"), Attribution: ours, Spared: "keep-tag"},
	}}
}

func names(refs []hold.Ref) string {
	var all []string
	for _, ref := range refs {
		all = append(all, ref.Name)
	}
	return strings.Join(all, " ")
}

func TestChoose(t *testing.T) {
	for name, tc := range map[string]struct {
		volumes              bool
		only                 []string
		goes, stays, refusal string
	}{
		"leaves data by default":           {goes: "stack", stays: "data named tagged"},
		"takes a volume with its consent":  {volumes: true, goes: "stack data", stays: "named tagged"},
		"an id is no consent":              {only: []string{"data"}, stays: "stack data named tagged"},
		"an id does not overrule the scan": {volumes: true, only: []string{"data", "named", "tagged"}, goes: "data", stays: "stack named tagged"},
		"refuses an unknown id":            {only: []string{"typo"}, refusal: "lists no such id"},
		"refuses a part of a stack":        {only: []string{"nat"}, refusal: "goes only with its stack"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := v1alpha1.OrphanCleanupSpec{DeleteVolumes: tc.volumes}
			stays, err := choose(&spec, scanned(), tc.only)
			if names(spec.Things) != tc.goes || names(stays) != tc.stays || (err != nil) != (tc.refusal != "") || !strings.Contains(fmt.Sprint(err), tc.refusal) {
				t.Errorf("want %+v, got %q, %q and %v", tc, names(spec.Things), names(stays), err)
			}
		})
	}
}

func TestAListOverTheCapIsRefused(t *testing.T) {
	var c v1alpha1.OrphanedCluster
	for i := range v1alpha1.MaxCleanupThings + 1 {
		c.Things = append(c.Things, v1alpha1.OrphanedThing{Ref: ref("TargetGroup", fmt.Sprint(i)), Attribution: v1alpha1.AttributionRecord})
	}
	if _, err := choose(&v1alpha1.OrphanCleanupSpec{}, c, nil); !strings.Contains(fmt.Sprint(err), "at most 500") {
		t.Errorf("got %v", err)
	}
}

func TestTheDigestChangesExactlyWithWhatCouldGo(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*v1alpha1.OrphanedCluster)
		same   bool
	}{
		"another sighting":         {func(c *v1alpha1.OrphanedCluster) { c.Things[0].Sightings++ }, true},
		"a thing no longer spared": {func(c *v1alpha1.OrphanedCluster) { c.Things[4].Spared = "" }, false},
		"another volume":           {func(c *v1alpha1.OrphanedCluster) { c.Things[2].Name = "other" }, false},
		"another account":          {func(c *v1alpha1.OrphanedCluster) { c.Account = "2" }, false},
	} {
		changed := scanned()
		if tc.change(&changed); (digest(changed) == digest(scanned())) != tc.same {
			t.Errorf("%s: want the same digest: %t", name, tc.same)
		}
	}
}

func TestWhatThePlanWouldNotDeleteLeavesTheList(t *testing.T) {
	for omitted, goes := range map[int]string{0: "stack", 1: "stack unmentioned"} {
		spec := v1alpha1.OrphanCleanupSpec{Things: []hold.Ref{ref("Stack", "stack"), ref("KMSKey", "key"), ref("Volume", "unmentioned")}}
		stays := narrow(&spec, []v1alpha1.StepPlan{{Deletes: spec.Things[:1], Keeps: []hold.Ref{because(spec.Things[1], "in use")}, Omitted: omitted}})
		if names(spec.Things) != goes || stays[0].Detail != "in use" {
			t.Errorf("with %d omitted: want %q to go, got %q and %v", omitted, goes, names(spec.Things), stays)
		}
	}
}

func TestTheLabelsSelectTheDeploymentThatScanned(t *testing.T) {
	for _, tc := range []struct {
		deployment lease.Deployment
		want       labels.Set
	}{
		{lease.Deployment{}, nil},
		{lease.Deployment{Release: "1.2.3", ReleaseLabel: "version", Shard: "shard in (b,c),tier,!canary"}, labels.Set{"version": "1.2.3", "shard": "b", "tier": "orphans"}},
	} {
		got, err := finding{deployment: fleet.Deployment{Deployment: tc.deployment}}.labels()
		if diff := cmp.Diff(tc.want, got, cmpopts.EquateEmpty()); diff != "" || err != nil {
			t.Errorf("%+v: %v (-want +got):\n%s", tc.deployment, err, diff)
		}
	}
}
