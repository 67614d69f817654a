package scan

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	extensions "github.com/holdfast-operator/holdfast/pkg/apis/gardener/extensions/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/pkg/hold"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
	"github.com/holdfast-operator/holdfast/service/internal/gardener"
)

var (
	// partName gives the machine's name, which is key.BastionName, and what follows it.
	partName = regexp.MustCompile(`^(.+-bastion-[0-9a-f]{5})(.*)$`)
	suffixes = map[azure.Kind][]string{
		azure.VM: {key.BastionVM}, azure.Disk: {key.BastionDisk}, azure.NIC: {key.BastionNIC}, azure.PublicIP: {key.BastionPublicIP},
		azure.SecurityRule: {key.BastionDenyAll, key.BastionEgressWorker, key.BastionSSHIPv4, key.BastionSSHIPv6},
	}
	// azureKeepTags forbid a cleanup, with any value but "false". Azure allows no "/" in a tag's name.
	azureKeepTags = []string{"holdfast-keep", "cloud-nuke-excluded"}
)

// azureLogin is a way into a subscription.
type azureLogin struct {
	identity azure.Identity
	place    azure.Place
	secret   types.NamespacedName
}

// bastion is the parts that have one machine's name in one resource group.
type bastion struct {
	azureLogin
	name  string
	parts []azure.Listed
}

// azureLogins are by subscription, in lower case.
func (v *view) azureLogins(ctx context.Context) map[string][]azureLogin {
	logins, worked := map[string][]azureLogin{}, map[types.NamespacedName]bool{}
	var failures []unusable
	for _, u := range v.allUses() {
		secret, err := v.open(ctx, u)
		var identity azure.Identity
		if err == nil && holdsRole(secret) && u.user.Name == "" && v.only == nil {
			continue // it was named for the other cloud
		} else if err == nil {
			identity, err = azure.ReadIdentity(secret)
		}
		if err != nil {
			failures = append(failures, unusable{u, err})
			continue
		}
		// As in a teardown, the recorded subscription counts even if the Secret now names another.
		subscriptions := []string{u.account, identity.Subscription}
		if v.only != nil {
			subscriptions, u.cloud = []string{v.only.identifiers[key.BastionSubscriptionID]}, v.only.identifiers[cloudID]
		}
		cloud, _ := azure.CloudNamed(u.cloud)
		worked[u.secret] = true
		for _, subscription := range subscriptions {
			login := azureLogin{identity, azure.Place{Cloud: cmp.Or(cloud, azure.Cloud(v.Settings.Bastion.FallbackCloud)), Subscription: subscription}, u.secret}
			id := strings.ToLower(subscription)
			if i := slices.IndexFunc(logins[id], func(l azureLogin) bool { return l.identity == identity && l.place == login.place }); i >= 0 {
				v.twins[u.secret.String()] = logins[id][i].secret.String()
			} else if id != "" {
				logins[id] = append(logins[id], login)
			}
		}
	}
	v.reportUnusable(failures, worked, func(subscription string) bool { return logins[strings.ToLower(subscription)] != nil })
	return logins
}

func (r *run) sweepAzure(ctx context.Context, before *view) func(*view) []*suspect {
	logins, bastions := before.azureLogins(ctx), map[string]*bastion{}
	r.eachAccount(slices.Sorted(maps.Keys(logins)), "subscription", func(id string) {
		login, parts, err := r.listSubscription(ctx, logins[id])
		if err != nil {
			r.gap(v1alpha1.ScanGap{Account: login.place.Subscription, Message: r.explain(ctx, err)})
			return
		}
		r.place(v1alpha1.ScanPlace{Account: login.place.Subscription, Secret: login.secret.String()})
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, part := range parts {
			if match := partName.FindStringSubmatch(strings.ToLower(part.Name)); match != nil && slices.Contains(suffixes[part.Kind], match[2]) {
				identity := id + "/" + strings.ToLower(part.ResourceGroup()) + "/" + match[1]
				bastions[identity] = cmp.Or(bastions[identity], &bastion{azureLogin: login, name: match[1]})
				bastions[identity].parts = append(bastions[identity].parts, part)
			}
		}
	})
	return func(after *view) (suspects []*suspect) {
		for _, identity := range slices.Sorted(maps.Keys(bastions)) {
			suspects = append(suspects, after.weighBastion(bastions[identity]))
		}
		return suspects
	}
}

// listSubscription uses the first login that works. If none does, it returns the first, with its error.
func (r *run) listSubscription(ctx context.Context, logins []azureLogin) (_ azureLogin, _ []azure.Listed, failure error) {
	for _, login := range logins {
		// Under a name of its own, or the pool would take it for a change of the namespace's identity.
		session, err := r.Azure.Open("scan/"+login.secret.String()+"/"+login.place.Subscription, login.identity, login.place)
		var parts []azure.Listed
		if err == nil {
			parts, err = session.Survey(ctx)
		}
		if err == nil {
			return login, parts, nil
		}
		failure = cmp.Or(failure, err)
	}
	return logins[0], nil, failure
}

// locate spells the place as the chain would: as on record, or else as the network provider does.
func (b *bastion) locate(record map[string]string) azure.Place {
	place := b.place
	place.Region, place.ResourceGroup = b.parts[0].Region, strings.ToLower(b.parts[0].ResourceGroup())
	for _, part := range b.parts {
		if part.Kind != azure.VM && part.Kind != azure.Disk {
			place.ResourceGroup = part.ResourceGroup()
		}
		place.SecurityGroup = cmp.Or(place.SecurityGroup, part.SecurityGroup())
	}
	place.Subscription = cmp.Or(record[key.BastionSubscriptionID], place.Subscription)
	place.ResourceGroup = cmp.Or(record[key.BastionResourceGroupID], place.ResourceGroup)
	place.SecurityGroup = cmp.Or(record[securityGroupID], place.SecurityGroup, gardener.DefaultSecurityGroup(place.ResourceGroup))
	return place
}

func (b *bastion) identifiers(place azure.Place) map[string]string {
	return map[string]string{
		cloudID: string(place.Cloud), key.BastionSubscriptionID: place.Subscription, regionID: place.Region,
		key.BastionResourceGroupID: place.ResourceGroup, securityGroupID: place.SecurityGroup, key.BastionNameID: b.name,
	}
}

func (v *view) weighBastion(b *bastion) *suspect {
	p := v.pastOf(b.identifiers(b.locate(nil)))
	place := b.locate(p.identifiers)
	s := &suspect{past: p, live: v.claimant(b.name, place.Subscription, ""), OrphanedCluster: v1alpha1.OrphanedCluster{
		Name: b.name, Account: place.Subscription, Region: place.Region, Identifiers: b.identifiers(place), Secret: b.secret.String(), Object: p.object,
	}}
	var owners []string
	// The record names every part, but a name can be used again: by a part that is newer, or after a teardown has seen all gone.
	isRecorded, isMarked := p.exists() && !p.finished, false
	for _, part := range b.parts {
		home, owner := part.Tag(key.BastionManagementClusterTag), part.Tag(key.BastionOwnerTag)
		if home != "" && home != v.home {
			s.live = cmp.Or(s.live, "it"+markedElsewhere+home)
		}
		if owner != "" && !slices.Contains(owners, strings.ToLower(owner)) {
			owners = append(owners, strings.ToLower(owner))
		}
		isMarked = isMarked || home == v.home
		isRecorded = isRecorded && part.Created.Before(p.until)
		s.Object = cmp.Or(s.Object, markedObject(hold.Ref{APIVersion: extensions.GroupVersion.String(), Kind: "Bastion"}, owner))
	}
	if s.live != "" {
		return s
	}

	// The parts have one owner, as in the chain, so one part's mark speaks for the rules, which can have none.
	attribution := v1alpha1.AttributionName
	if isRecorded {
		attribution = v1alpha1.AttributionRecord
	} else if isMarked {
		attribution = v1alpha1.AttributionInstallation
	}
	for _, part := range b.parts {
		t := b.thingOf(place, part)
		if t.Attribution = attribution; len(owners) > 1 {
			t.spare("The parts' tags name several Bastions: " + some(owners))
		}
		if part.Kind == azure.VM && attribution == v1alpha1.AttributionName {
			s.obstacle("Its machine exists, so it may be a live bastion of another seed")
		}
		s.things = append(s.things, t)
	}
	return s
}

func (b *bastion) thingOf(place azure.Place, part azure.Listed) *thing {
	named := place.Part(part.Kind, strings.ToLower(part.Name))
	t := newThing(named.Ref(), part.Created, part.SizeGiB)
	if !strings.EqualFold(named.ID, part.ID) {
		t.Name = part.ID
		t.spare("It is not in the workers' security group")
	}
	for _, tag := range azureKeepTags {
		for name, value := range part.Tags {
			if strings.EqualFold(name, tag) && !strings.EqualFold(value, "false") {
				t.spare("It has the tag " + tag)
			}
		}
	}

	usedBy := part.UsedBy
	if name := strings.ToLower(part.Name); strings.HasSuffix(name, key.BastionDenyAll) || strings.HasSuffix(name, key.BastionEgressWorker) {
		// These limit what the machine can reach, and so stay for as long as one has the interface.
		if i := slices.IndexFunc(b.parts, func(l azure.Listed) bool { return l.Kind == azure.NIC }); i >= 0 {
			usedBy = b.parts[i].UsedBy
		}
	}
	for _, user := range []azure.Part{place.Part(azure.VM, b.name+key.BastionVM), place.Part(azure.NIC, b.name+key.BastionNIC)} {
		if user.Covers(usedBy) {
			usedBy = user.ID
		}
	}
	if usedBy != "" {
		t.usedBy = []string{usedBy}
	}
	return t
}
