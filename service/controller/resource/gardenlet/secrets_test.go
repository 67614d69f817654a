package gardenlet_test

import (
	"testing"

	"github.com/giantswarm/operatorkit/v7/pkg/resource"

	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/controller/resource/gardenlet/secrets"
)

const (
	backupSecret = "Secret garden/backup"
	backupRef    = "{namespace: garden, name: backup}"
)

func secretsStep(w *world) resource.Interface {
	w.in.Spec.BackupCredentials = &v1alpha1.SecretReference{Namespace: "seeds", Name: "backup"}
	w.configure("seedConfig: {spec: {backup: {provider: aws, credentialsRef: " + backupRef + "}}}")
	return secrets.New(w.management)
}

// backupOf adds the backup Secret with a list of owners.
func backupOf(owners, accessKey string) func(*world) {
	return func(w *world) {
		w.garden.add(backupSecret, "metadata: {labels: {team: storage}, annotations: {holdfast.dev/installations: '"+owners+"'}}", data("accessKey", accessKey))
	}
}

func backupIs(owners, accessKey string) func(*world) {
	return func(w *world) {
		w.equal("owners and data", []string{owners, accessKey}, []string{w.garden.owners(backupSecret), w.garden.secretValue(backupSecret, "accessKey")})
	}
}

func TestSecretsCreate(t *testing.T) {
	updated, conflict := wrote("garden: PUT "+backupSecret), needsPerson("GardenSecretConflict", backupSecret)
	testCreate(t, secretsStep, behaviours{
		"copies the backup credentials once": {want: wrote("garden: POST " + backupSecret), then: func(w *world) {
			backupIs("ours", "current")(w)
			w.equal("second pass", outcome{}, w.create())
		}},
		"records a Secret before it writes it": {
			given: func(w *world) { w.garden.refuse("POST "+backupSecret, 500) },
			want:  failed.after("garden: POST " + backupSecret),
			then:  func(w *world) { w.equal("record", "garden/backup", w.last.Record["gardenSecrets"]) },
		},
		"copies the seed kubeconfig for a Seed of 2022": {
			given: func(w *world) {
				w.in.Spec.BackupCredentials = nil
				w.configure("seedConfig: {spec: {secretRef: {namespace: garden, name: seed}}}")
			},
			want: wrote("garden: POST Secret garden/seed"),
			then: func(w *world) {
				w.equal("kubeconfig", kubeconfig(w.seed.url), w.garden.secretValue("Secret garden/seed", "kubeconfig"))
			},
		},
		"as the first owner, updates the data and merges the labels": {given: backupOf("ours theirs", "old"), want: updated, then: func(w *world) {
			backupIs("ours theirs", "current")(w)
			w.equal("labels", map[string]string{"provider": "aws", "team": "storage"}, w.garden.get(backupSecret).GetLabels())
		}},
		"joins the owners of one with equal data": {given: backupOf("theirs", "current"), want: updated, then: backupIs("theirs ours", "current")},
		"takes its predecessor's place among the owners": {
			given: func(w *world) {
				backupOf("former theirs", "old")(w)
				w.record = map[string]string{"installationUIDs": "former"}
			},
			want: updated, then: backupIs("ours theirs", "current"),
		},
		"takes one with an empty list of owners":       {given: backupOf("", "old"), want: updated, then: backupIs("ours", "current")},
		"as a later owner, does not change the data":   {given: backupOf("theirs ours", "old"), want: conflict},
		"uses someone else's as it is if it is right":  {given: func(w *world) { w.garden.add(backupSecret, data("accessKey", "current")) }},
		"does not overwrite someone else's that isn't": {given: func(w *world) { w.garden.add(backupSecret, data("accessKey", "old")) }, want: conflict},
		"names missing backup credentials": {
			given: func(w *world) { w.in.Spec.BackupCredentials.Name = "missing" },
			want:  needsPerson("SecretMissing", "Secret seeds/missing"),
		},
	})
}

func TestSecretsDelete(t *testing.T) {
	deleted, updated := wrote("garden: DELETE "+backupSecret), wrote("garden: PUT "+backupSecret)
	usedBy := func(user, spec string) func(*world) {
		return func(w *world) { w.garden.add(backupSecret, ours); w.garden.add(user, spec) }
	}
	testDelete(t, secretsStep, behaviours{
		"as the last owner, deletes it": {given: backupOf("ours", "x"), plan: deletes(backupSecret), want: deleted},
		"goes by the record if the configuration is invalid": {
			given: func(w *world) {
				w.garden.add(backupSecret, ours)
				w.configure("{}")
				w.record["gardenSecrets"] = "garden/backup"
			},
			plan: deletes(backupSecret), want: deleted,
		},
		"leaves a shared one to the other owner": {
			given: backupOf("ours theirs", "x"),
			plan:  keeps(backupSecret + ": is shared with another installation"),
			want:  updated, then: backupIs("theirs", "x"),
		},
		"keeps one that another Seed uses, and says so": {
			given: usedBy("Seed us", "spec: {backup: {secretRef: "+backupRef+"}}"),
			plan:  keeps(backupSecret + ": is used by Seed us"),
			want:  updated,
			then:  func(w *world) { w.equal("events", "SecretKept", w.last.Events[0]) },
		},
		"keeps one that a bucket uses": {
			given: usedBy("BackupBucket b", "spec: {credentialsRef: "+backupRef+"}"),
			plan:  keeps(backupSecret + ": is used by BackupBucket b"), want: updated,
		},
		"keeps one that its own Seed uses, if no step has removed that": {
			given: usedBy(theSeed, "spec: {backup: {secretRef: "+backupRef+"}}"),
			plan:  keeps(backupSecret + ": is used by Seed eu"), want: updated,
		},
		"spares someone else's": {given: func(w *world) { w.garden.add(backupSecret) }, plan: keeps(backupSecret + ": is not this installation's")},
		"does not take users that it may not list for none": {
			given: func(w *world) { w.garden.add(backupSecret, ours); w.garden.refuse("GET BackupBucket", 403) },
			plan:  unknown, want: needsPerson("KindUnreadable"),
		},
		"spares one that gained an owner since it was read": {
			given: func(w *world) {
				w.garden.add(backupSecret, ours)
				w.garden.on("DELETE "+backupSecret, func() {
					w.garden.edit(backupSecret, "metadata: {annotations: {holdfast.dev/installations: ours theirs}}")
				})
			},
			plan: deletes(backupSecret), want: waits("ObjectsRemain", backupSecret).after(deleted.Writes...),
		},
	})
}
