package tccp_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go/service/kms"

	"github.com/holdfast-operator/holdfast/integration/awssim"
	fixture "github.com/holdfast-operator/holdfast/integration/fixture/tccp"
	"github.com/holdfast-operator/holdfast/integration/sim"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

const keyAlias = "alias/h7k2q"

var (
	createsKey = sim.Action("kms:CreateKey")
	namesKey   = list("EnableKeyRotation", "CreateAlias")
	makesKey   = outcome{Writes: append(list("CreateKey"), namesKey...)}
)

func withKey(w *world) {
	managed(w)
	w.earlier(keyStep)
	w.as("key", w.record["key"])
}

func (w *world) liveKeys() []string {
	return slices.DeleteFunc(fixture.Standing(w.aws, w.tenant.Account), func(id string) bool { return !strings.HasPrefix(id, "00000000-") })
}

func hasOneKey(w *world) { equal(w.t, list(w.last.Record["key"]), w.liveKeys()) }

func TestKeyCreate(t *testing.T) {
	failsAt := func(action string, effect sim.Effect) func(*world) {
		return func(w *world) {
			managed(w)
			w.inject(sim.Action(action), sim.Fault{Effect: effect, Times: 1})
			equal(w.t, true, w.create().Code != "")
		}
	}
	testCreate(t, keyStep, map[string]behaviour{
		"makes a rotated key with the owner mark, and names it": {given: managed, want: makesKey, then: func(w *world) {
			hasOneKey(w)
			equal(w.t, "org/h7k2q", w.site.Tags(w.last.Record["key"])["holdfast.dev/owner"])
			equal(w.t, outcome{}, w.create())
		}},
		"finds the key of a create whose reply was lost": {given: failsAt("kms:CreateKey", sim.LoseReply), want: outcome{Writes: namesKey}, then: hasOneKey},
		"finishes a key that has no alias yet":           {given: failsAt("kms:CreateAlias", sim.Fail), want: outcome{Writes: list("CreateAlias")}, then: hasOneKey},
		"takes the alias from an earlier cluster's deleted key": {
			given: func(w *world) { managed(w); w.site.AddKey(awssim.Key{Alias: keyAlias, PendingDeletion: true}) },
			want:  outcome{Writes: append(list("CreateKey", "DeleteAlias"), namesKey...)}, then: hasOneKey,
		},
		"adopts aws-operator's": {given: fromUpstream, then: hasOneKey},
		"leaves another's key alone": {
			given: func(w *world) {
				managed(w)
				w.as("key", w.site.AddKey(awssim.Key{Alias: keyAlias, Tags: upstreamsTags("other")}))
			},
			want: needsPerson("PartNotOurs", `key: belongs to cluster "h7k2q" of installation "other"`),
		},
		"does not replace its own key when a person deletes it": {
			given: func(w *world) {
				withKey(w)
				_, err := kms.New(awssim.Connect(w.aws.URL("person"), fixture.Region)).ScheduleKeyDeletion(&kms.ScheduleKeyDeletionInput{KeyId: new(w.record["key"])})
				must(w.t, err)
			},
			want: needsPerson("KeyUnusable", "key: PendingDeletion"),
		},
	})
}

func TestKeyDelete(t *testing.T) {
	const restorable = ": can be restored for 7 days"
	deletesKey, scheduled := plan{Deletes: list("key" + restorable)}, outcome{Writes: list("ScheduleKeyDeletion")}
	noneLeft := func(w *world) { equal(w.t, nil, w.liveKeys()) }
	lost := func(effect sim.Effect) func(*world) {
		return func(w *world) {
			managed(w)
			w.inject(createsKey, sim.Fault{Effect: effect})
			w.create()
		}
	}
	testDelete(t, keyStep, map[string]behaviour{
		"schedules its deletion": {given: withKey, plan: deletesKey, want: scheduled, then: noneLeft},
		"also deletes the keys that aws-operator orphaned, and no other's": {
			given: func(w *world) {
				fromUpstream(w)
				w.as("orphan", w.site.AddKey(awssim.Key{Tags: upstreamsTags(fixture.Installation)}))
				w.as("other", w.site.AddKey(awssim.Key{Tags: upstreamsTags("other")}))
			},
			plan: plan{Deletes: list("key"+restorable, "orphan"+restorable)}, want: outcome{Writes: slices.Repeat(scheduled.Writes, 2)},
			then: func(w *world) { equal(w.t, list(w.aliases[4]), w.liveKeys()) },
		},
		"deletes the key of a create whose reply was lost": {
			given: func(w *world) { lost(sim.LoseReply)(w); w.as("key", w.liveKeys()[0]); w.runner.Clock.Step(time.Minute) },
			plan:  deletesKey, want: scheduled, then: noneLeft,
		},
		"waits for a create that may still land": {given: lost(sim.LoseRequest), want: outcome{Code: "PartUnseen"}, then: func(w *world) {
			w.runner.Clock.Step(time.Minute)
			equal(w.t, outcome{}, w.delete())
		}},
		"does not believe at once that a new key is not there": {
			given: func(w *world) {
				managed(w)
				w.inject(sim.Action("kms:DescribeKey"), sim.Fault{Effect: sim.Refuse, Status: 400, Code: "NotFoundException"})
				w.create()
				equal(w.t, outcome{Code: "PartUnseen"}, w.create())
			},
			want: outcome{Code: "PartUnseen"},
		},
		"keeps another's key that has the alias": keeping(func(w *world) {
			withKey(w)
			w.site.Remove(w.record["key"])
			w.as("theirs", w.site.AddKey(awssim.Key{Alias: keyAlias, Tags: upstreamsTags("other")}))
		}, `theirs: belongs to cluster "h7k2q" of installation "other"`),
		"keeps the key of a volume that stays": keeping(func(w *world) {
			withKey(w)
			w.site.Encrypt(w.as("restored", w.site.AddRestoredVolume("h7k2q", "other")), w.record["key"])
		}, "key: encrypts volume restored, which stays"),
		"a web page is not a deletion": {
			given: func(w *world) {
				withKey(w)
				w.inject(sim.Action("kms:ScheduleKeyDeletion"), answeredBy("<html>Sign in</html>"))
			},
			plan: deletesKey, want: outcome{Code: "AWSReplyInvalid", Writes: scheduled.Writes},
		},
	})
}

func TestAPlanKnowsThatAVolumeGoesBeforeItsKey(t *testing.T) {
	w := newWorld(t, leftoversStep((*aws.Client).Volumes))
	w.before = append(w.before, keyStep)
	peered(w)
	w.site.Encrypt(w.site.AddVolume("", w.site.Owned()), w.as("key", w.record["key"]))
	equal(t, plan{Deletes: list("key: can be restored for 7 days")}, w.plan())
	equal(t, outcome{Writes: list("DeleteVolume", "ScheduleKeyDeletion")}, w.delete())
}
