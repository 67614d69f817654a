package migration_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/drafts"
	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/internal/pool"
)

func TestCopy(t *testing.T) {
	step := func(w *world) resource.Interface { return drafts.New(w.client) }
	// The seal is the last patch.
	rewrite := func(name string) list { return list{"update " + name, "patch " + name} }
	writesBoth := func(events ...string) outcome {
		return outcome{
			Writes:  append(list{"create " + newMachine, "create " + newAzure}, append(rewrite(newMachine), rewrite(newAzure)...)...),
			Changed: states{newMachine: "draft, paused", newAzure: "draft, paused"}, Events: events,
		}
	}
	invalid := apierrors.NewInvalid(schema.GroupKind{}, "nodes", field.ErrorList{field.Invalid(field.NewPath("spec", "location"), "a secret", "unknown")})

	testPass(t, step, map[string]behaviour{
		"writes two paused drafts in the new groups": {
			given: given{paused}, want: writesBoth(),
			fields: states{
				newMachine + ": spec.replicas":                                   "3",
				newMachine + ": status.phase":                                    "Running",
				newMachine + ": metadata.finalizers":                             "[machinepool.cluster.x-k8s.io]",
				newMachine + ": spec.template.spec.infrastructureRef.apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1",
				newAzure + ": metadata.labels":                                   "map[release:new team:shop]",
				newAzure + ": spec.strategy":                                     "map[]",
			},
		},
		"leaves out values that meant not set": {
			given:  given{paused, edit(oldAzure, `spec: {template: {osDisk: {diskSizeGB: 0, cachingType: ""}, dataDisks: [{diskSizeGB: 0, cachingType: ""}], spotVMOptions: {maxPrice: ""}}}`)},
			want:   writesBoth(),
			fields: states{newAzure + ": spec.template": "map[dataDisks:[map[diskSizeGB:0]] osDisk:map[] spotVMOptions:map[]]"},
		},
		"never sends bootstrap data, and says so": {
			given: given{paused, edit(oldMachine, `spec: {template: {spec: {bootstrap: {data: token}}}}`)}, want: writesBoth("ValuesDropped"),
			fields: states{newMachine + ": spec.template.spec.bootstrap": "map[]"},
		},
		"carries an unknown finalizer over, and says so": {
			given: given{paused, edit(oldAzure, `metadata: {finalizers: [example.com/backup]}`)}, want: writesBoth("FinalizersCarried"),
			fields: states{newAzure + ": metadata.finalizers": "[example.com/backup]"},
		},

		"leaves current drafts alone":        {given: given{drafted}},
		"copies nothing for a deleted pool":  {given: given{paused, deleted(oldMachine)}},
		"copies nothing behind an operation": {given: given{paused, operationInFlight}},
		"copies an edit of an old object again": {
			given: given{drafted, edit(oldMachine, `spec: {replicas: 7}`)}, want: outcome{Writes: rewrite(newMachine)},
			fields: states{newMachine + ": spec.replicas": "7"},
		},
		"writes a changed status before it seals the draft": {
			given:  given{drafted, edit(oldAzure, `status: {ready: false}`)},
			want:   outcome{Writes: list{"update " + newAzure, "update status of " + newAzure, "patch " + newAzure}},
			fields: states{newAzure + ": status.ready": "false"},
		},
		"overwrites an edit of a draft, but not a key that a webhook generated": {
			given:  given{edit(oldAzure, `spec: {template: {sshPublicKey: ""}}`), drafted, edit(newAzure, `spec: {location: mars, template: {sshPublicKey: generated}}`)},
			want:   outcome{Writes: rewrite(newAzure)},
			fields: states{newAzure + ": spec.location": "westeurope", newAzure + ": spec.template.sshPublicKey": "generated"},
		},
		"keeps copying while a deletion finishes the migration": {
			given: given{handedOver, committed, deleted(oldMachine), edit(oldAzure, `spec: {location: northeurope}`)}, want: outcome{Writes: rewrite(newAzure)},
			fields: states{newAzure + ": spec.location": "northeurope"},
		},
		"gives a copy in service only its references and the status that it lacks": {
			given: given{
				copiedByAzureOperator(oldMachine, newMachine), edit(newMachine, `spec: {replicas: 5}`), edit(newMachine, `status: {phase: ScalingUp}`), paused,
			},
			want: outcome{
				Writes: append(list{"create " + newAzure, "patch " + newMachine, "update status of " + newMachine}, rewrite(newAzure)...),
				Events: list{"ValuesDropped"}, Changed: states{newAzure: "draft, paused"},
			},
			fields: states{newMachine + ": spec.replicas": "5", newMachine + ": status": "map[phase:ScalingUp replicas:3]"},
		},

		"names a refused field without its value": {
			given: given{paused, failing("create "+newAzure, invalid)},
			want:  outcome{Code: "CopyRefused", NeedsPerson: true, Writes: list{"create " + newMachine}, Changed: states{newMachine: "draft, paused"}},
			says:  "AzureMachinePool: correct spec.location in the old one",
		},
		"retries an outage without asking for a person": {given: given{paused, failing("create "+newMachine, errDown)}, want: outcome{Code: "Error"}},
		"reads again if somebody else takes the name first": {
			given: given{paused, func(w *world) {
				w.race("create "+newMachine, func() { copiedByAzureOperator(oldMachine, newMachine)(w) })
			}},
			want: outcome{Code: "PoolChanged", Changed: states{newMachine: "in service"}},
		},
	})

	const why = ": the pool and its nodes live on in it"
	testPlan(t, step, map[string]preview{
		"keeps nothing that an undo would delete":      {given{drafted}, plan{}},
		"keeps the copies past the point of no return": {given{handedOver, committed}, plan{Keeps: list{newMachine + why, newAzure + why}}},
	})
}

// The cases are what a mutating webhook can do, which the end-to-end tests do not run.
func TestWhatCountsAsADroppedValue(t *testing.T) {
	price := func(value string) string { return `{template: {spotVMOptions: {maxPrice: "` + value + `"}}}` }
	tests := map[string]struct {
		sent, stored string
		want         list
	}{
		"an added or filled-in value is no loss": {`{key: ""}`, `{key: generated, more: 1}`, nil},
		"a lost zero is a loss":                  {`{count: 0, spot: false}`, `{}`, list{"spec.count", "spec.spot"}},
		"a lost subtree is named once":           {`{a: {b: 1, c: [2]}}`, `{}`, list{"spec.a"}},
		"a shortened list names its lost item":   {`{a: [p, q]}`, `{a: [p]}`, list{"spec.a[1]"}},
		"a value of another shape is a loss":     {`{a: p, b: {c: 1}}`, `{a: {}, b: [1]}`, list{"spec.a", "spec.b.c"}},
		"a respelt price is the same":            {price("0.5"), price("500m"), nil},
		"another price is a loss":                {price("0.5"), price("5"), list{"spec.template.spotVMOptions.maxPrice"}},
	}
	for name, tc := range tests {
		t.Run(name, func(t *testing.T) {
			w := arrange(t, given{drafted, edit(oldMachine, "spec: "+tc.sent), edit(newMachine, "spec: "+tc.stored)})
			p := &pool.Pool{Machine: pool.Pair{Old: w.get(oldMachine), Copy: w.get(newMachine)}, Azure: pool.Pair{Copy: w.get(newAzure)}}
			equal(t, tc.want, p.Lost(&p.Machine))
		})
	}
}
