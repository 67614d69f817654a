package migration_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/holdfast-operator/holdfast/service/controller/resource/migration/owners"
)

func TestOwners(t *testing.T) {
	step := func(w *world) resource.Interface { return owners.New(w.client, w.furtherKinds) }
	further := func(kinds ...string) change { return func(w *world) { w.furtherKinds = kinds } }
	ownedAccount := func(w *world) {
		obj := empty(account)
		obj.SetOwnerReferences(w.get(configMap).GetOwnerReferences())
		w.must(w.store.Create(w.t.Context(), obj))
	}
	firstPage := func(w *world) {
		obj := empty(secret)
		obj.SetName("a-secret-without-owners")
		w.must(w.store.Create(w.t.Context(), obj))
	}
	usual := outcome{
		Writes:  list{"patch " + secret, "patch " + configMap},
		Changed: states{configMap: "owned by " + newMachine, secret: "owned by " + newAzure},
	}
	onlyConfigMap := outcome{Writes: list{"patch " + configMap}, Changed: states{configMap: "owned by " + newMachine}}
	withAccount := outcome{
		Writes:  list{"patch " + secret, "patch " + configMap, "patch " + account},
		Changed: states{configMap: "owned by " + newMachine, secret: "owned by " + newAzure, account: "owned by " + newMachine},
	}
	notFound := apierrors.NewNotFound(schema.GroupResource{}, "")

	testPass(t, step, map[string]behaviour{
		"hands each dependent to its owner's copy": {given: given{drafted}, want: usual},
		"finds a dependent on a later page":        {given: given{drafted, firstPage}, want: usual},
		"leaves a kind that it was not told about": {given: given{drafted, ownedAccount}, want: usual},
		"searches the kinds in the settings":       {given: given{drafted, ownedAccount, further("serviceaccounts")}, want: withAccount},
		"searches the kind of the bootstrap config": {
			given: given{edit(oldMachine, `spec: {template: {spec: {bootstrap: {configRef: {apiVersion: v1, kind: ServiceAccount}}}}}`), drafted, ownedAccount},
			want:  withAccount,
		},
		"keeps other owners, and one reference for old and new": {
			given: given{drafted, func(w *world) {
				w.edit(configMap, `metadata: {ownerReferences: [
					{apiVersion: exp.cluster.x-k8s.io/v1alpha3, kind: MachinePool, name: workers, uid: machine},
					{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachinePool, name: workers, uid: "`+string(w.get(newMachine).GetUID())+`"},
					{apiVersion: v1, kind: Secret, name: cloud-config, uid: "`+string(w.get(secret).GetUID())+`"}]}`)
			}},
			want: outcome{Writes: usual.Writes, Changed: states{configMap: "owned by " + newMachine + ", owned by " + secret, secret: "owned by " + newAzure}},
		},
		"writes nothing a second time":                  {given: given{handedOver}},
		"moves nothing for a deleted pool":              {given: given{drafted, deleted(oldMachine)}},
		"moves them as a deletion finishes a migration": {given: given{drafted, committed, deleted(oldMachine)}, want: usual},

		"passes over a dependent that has gone": {given: given{drafted, failing("patch "+secret, notFound)}, want: onlyConfigMap},
		"passes over a kind whose CRD has gone": {given: given{drafted, failing("list "+secret, notFound)}, want: onlyConfigMap},
		"holds while a kind cannot be listed":   {given: given{drafted, failing("list "+configMap, errDown)}, want: outcome{Code: "DependentsUnknown"}, says: configMap},
		"asks a person if listing is forbidden": {given: given{drafted, failing("list "+secret, errForbidden)}, want: outcome{Code: "DependentsUnknown", NeedsPerson: true}},
		"asks a person about a kind that is not served": {
			given: given{drafted, further("typos.example.com")}, want: outcome{Code: "DependentsUnknown", NeedsPerson: true}, says: "typos.example.com",
		},
		"asks a person if an owner may not be changed": {
			given: given{drafted, failing("patch "+secret, errForbidden)},
			want:  outcome{Code: "OwnerChangeRefused", NeedsPerson: true, Blockers: list{secret}}, says: "ownerReferencesEnforced",
		},
		"does not overwrite a change to the owners": {
			given: given{drafted, editedBefore("patch "+secret, secret, `metadata: {labels: {edited: "yes"}}`)}, want: outcome{Code: "PoolChanged"},
		},
	})

	const why = ": gets the copy as its owner"
	testPlan(t, step, map[string]preview{
		"is empty before the point of no return": {given{drafted}, plan{}},
		"keeps the dependents after it":          {given{drafted, committed}, plan{Keeps: list{secret + why, configMap + why}}},
		"is unknown if a kind cannot be listed":  {given{drafted, committed, failing("list "+secret, errDown)}, plan{Unknown: true}},
	})
}
