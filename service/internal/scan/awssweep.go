package scan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/holdfast-operator/holdfast/flag"
	"github.com/holdfast-operator/holdfast/pkg/apis/holdfast/v1alpha1"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
	"github.com/holdfast-operator/holdfast/service/internal/azure"
)

// awsAccount is the ways into an account, and the regions in which it is known to be used.
type awsAccount struct {
	roles   []awsRole
	regions sets.Set[string]
}

// awsRole has no Secret if it is the management role.
type awsRole struct {
	aws.Role
	secret string
}

type awsPlace struct{ account, region string }

// awsRegion is a survey whose stacks and VPCs are complete.
type awsRegion struct {
	*aws.Survey
	awsPlace
	secret string
}

func (r *run) managementRole() awsRole {
	settings := r.Settings.TCCP
	return awsRole{Role: aws.Role{ARN: settings.ManagementRole, Account: flag.RoleAccount(settings.ManagementRole), ExternalID: settings.ManagementExternalID}}
}

func (v *view) awsAccounts(ctx context.Context) map[string]*awsAccount {
	accounts, worked := map[string]*awsAccount{}, map[types.NamespacedName]bool{}
	add := func(role awsRole) {
		a := cmp.Or(accounts[role.Account], &awsAccount{regions: sets.New[string]()})
		accounts[role.Account] = a
		if i := slices.IndexFunc(a.roles, func(other awsRole) bool { return other.Role == role.Role }); i >= 0 {
			v.twins[role.secret] = a.roles[i].secret
		} else {
			a.roles = append(a.roles, role)
		}
	}
	var failures []unusable
	uses := append(v.allUses(), v.sharedRoles(ctx)...)
	for i, u := range uses {
		secret, err := v.open(ctx, u)
		var role aws.Role
		if err == nil {
			role, err = roleIn(secret)
			if _, notAzure := azure.ReadIdentity(secret); err != nil && notAzure == nil && u.user.Name == "" && v.only == nil {
				continue // it was named for the other cloud
			}
		}
		if err == nil && cmp.Or(u.account, role.Account) != role.Account {
			failures = append(failures, unusable{u, errOtherAccount})
		}
		if err != nil {
			failures = append(failures, unusable{u, err})
			continue
		}
		worked[u.secret], uses[i].account = true, role.Account
		add(awsRole{role, u.secret.String()})
	}
	// It comes last, since a cleanup needs a Secret.
	if management := v.managementRole(); management.ARN != "" && v.only == nil {
		add(management)
	}
	for _, u := range uses {
		for _, a := range []*awsAccount{accounts[u.account], accounts[v.managementRole().Account]} {
			if a != nil && key.IsAWSRegion(u.region) {
				a.regions.Insert(u.region)
			}
		}
	}
	v.reportUnusable(failures, worked, func(account string) bool { return accounts[account] != nil })
	return accounts
}

func (r *run) sweepAWS(ctx context.Context, before *view) func(*view) []*suspect {
	accounts, regions := before.awsAccounts(ctx), map[awsPlace]*awsRegion{}
	ctx = aws.ReadOnly(ctx)
	if r.only == nil {
		ctx = aws.InBackground(ctx)
	}
	keep := func(region *awsRegion) {
		for _, kind := range slices.Sorted(maps.Keys(region.Failed)) {
			gap := v1alpha1.ScanGap{Account: region.account, Region: region.region, Kind: kind, Message: r.explain(ctx, region.Failed[kind])}
			if !region.HasMarks() {
				gap.Kind = "" // nothing else is judged without them
			}
			r.gap(gap)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if region.HasMarks() {
			regions[region.awsPlace] = region
		}
	}
	r.eachAccount(slices.Sorted(maps.Keys(accounts)), "account", func(id string) { r.sweepAccount(ctx, before, id, accounts[id], keep) })

	if management := r.managementRole(); r.only != nil && management.ARN != "" && accounts[management.Account] == nil {
		where := awsPlace{management.Account, r.only.identifiers[key.AWSRegionKey]}
		if cloud, err := r.AWS.Open(ctx, management.Role, where.region); err != nil {
			r.gap(v1alpha1.ScanGap{Account: where.account, Region: where.region, Message: r.explain(ctx, err)})
		} else {
			keep(&awsRegion{Survey: cloud.SurveyStacks(ctx), awsPlace: where})
		}
	}
	return func(after *view) []*suspect { return after.weighAWS(regions) }
}

func (r *run) sweepAccount(ctx context.Context, before *view, id string, account *awsAccount, keep func(*awsRegion)) {
	if r.only != nil && id != r.only.identifiers[key.AWSAccountKey] {
		r.gap(v1alpha1.ScanGap{Account: r.only.identifiers[key.AWSAccountKey], Message: "The Secret " + r.only.secret.String() + " names a role in account " + id})
		return
	}
	role, cloud, names := r.enter(ctx, id, account)
	if cloud == nil {
		return
	}
	isLive := func(region string) func(string) bool {
		return func(cluster string) bool {
			return before.claimant(cluster, id, region) != "" || r.isOtherOrphan(cluster)
		}
	}
	buckets, err := cloud.Buckets(ctx, isLive(""))
	if err != nil {
		r.gap(v1alpha1.ScanGap{Account: id, Kind: aws.KindBucket, Message: r.explain(ctx, err)})
	}

	listed := sets.New[string]()
	where := func(region string) v1alpha1.ScanGap { return v1alpha1.ScanGap{Account: id, Region: region} }
	r.each(names, where, func(region string) {
		cloud, err := r.AWS.Open(ctx, role.Role, region)
		if err != nil {
			r.gap(v1alpha1.ScanGap{Account: id, Region: region, Message: r.explain(ctx, err)})
			return
		}
		survey := cloud.Survey(ctx, isLive(region), buckets[region])
		keep(&awsRegion{survey, awsPlace{id, region}, role.secret})
		r.mu.Lock()
		defer r.mu.Unlock()
		if survey.HasMarks() {
			listed.Insert(region)
		}
	})
	if len(listed) > 0 {
		r.place(v1alpha1.ScanPlace{Account: id, Regions: sets.List(listed), Secret: role.secret})
	}
}

// isOtherOrphan saves a second look at one cluster the calls for the others' keys, buckets and records.
func (r *run) isOtherOrphan(cluster string) bool {
	return r.only != nil && cluster != r.only.identifiers[key.AWSClusterKey] &&
		slices.ContainsFunc(r.previous, func(c v1alpha1.OrphanedCluster) bool { return c.Name == cluster })
}

// enter picks the first role that can list the account's regions. If none can, it makes do
// with the regions that are known to be in use. The client is nil if no role can be assumed.
func (r *run) enter(ctx context.Context, id string, account *awsAccount) (role awsRole, cloud *aws.Client, regions []string) {
	regions = sets.List(account.regions.Insert(r.Settings.Scan.Regions...))
	if r.only != nil {
		regions = []string{r.only.identifiers[key.AWSRegionKey]}
	}
	var failure error
	for _, candidate := range account.roles {
		// A mistyped or disabled region must not keep the account from being scanned.
		for _, region := range slices.Compact(append(slices.Clone(regions[:min(len(regions), 2)]), candidate.FirstRegion())) {
			opened, err := r.AWS.Open(ctx, candidate.Role, region)
			if err == nil && (r.only != nil || len(r.Settings.Scan.Regions) > 0) {
				return candidate, opened, regions
			}
			var enabled []string
			if err == nil {
				if enabled, err = opened.Regions(ctx); cloud == nil {
					role, cloud = candidate, opened
				}
			}
			if err == nil {
				// A name becomes part of a host name.
				enabled = slices.DeleteFunc(enabled, func(name string) bool { return !key.IsAWSRegion(name) })
				return candidate, opened, sets.List(account.regions.Insert(enabled...))
			}
			failure = cmp.Or(failure, err)
		}
	}
	gap := v1alpha1.ScanGap{Account: id, Message: r.explain(ctx, failure)}
	if cloud != nil {
		gap.Kind, gap.Message = kindRegion, "No region is scanned beyond those in use ("+strings.Join(regions, ", ")+"). "+gap.Message
	}
	r.gap(gap)
	return role, cloud, regions
}

// kindRegion is a gap's kind if the list of regions could not be read.
const kindRegion = "Region"
