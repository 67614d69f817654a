package awssim

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/service/ec2"
)

// filter reads an EC2 filter's values off a thing. lookup, if set, finds by
// index at least the things that have a value.
type filter struct {
	values func(s *store, t *thing) []string
	lookup func(s *store, kind Kind, value string) []*thing
}

func scalar(get func(*thing) string) func(*store, *thing) []string {
	return func(_ *store, t *thing) []string { return []string{get(t)} }
}

func lookupUsers(s *store, _ Kind, id string) []*thing { return s.users(id) }

func indexed(field string) func(*store, Kind, string) []*thing {
	return func(s *store, kind Kind, value string) []*thing { return s.find(kind, field, value) }
}

func byUse(kind Kind) filter {
	return filter{func(s *store, t *thing) []string { return s.used(t, kind) }, lookupUsers}
}

func byRule(direction Kind) filter {
	return filter{
		func(s *store, t *thing) []string {
			return each(ofKind(s.children(t.id), direction), func(r *thing) string { return r.rule.group })
		},
		func(s *store, _ Kind, id string) []*thing {
			return union(nil, each(ofKind(s.users(id), direction), func(r *thing) *thing { return s.things[r.parent] }))
		},
	}
}

func byRoute(get func(*thing) string) filter {
	return filter{values: func(s *store, t *thing) []string { return each(s.children(t.id), get) }}
}

var (
	byID = filter{scalar(func(t *thing) string { return t.id }), func(s *store, _ Kind, id string) []*thing {
		return only([]*thing{s.things[id]}, func(t *thing) bool { return t != nil })
	}}
	byVPC    = filter{scalar(func(t *thing) string { return t.vpc }), func(s *store, _ Kind, id string) []*thing { return s.inVPC(id) }}
	byName   = filter{scalar(func(t *thing) string { return t.name }), indexed("name")}
	byState  = filter{values: scalar(func(t *thing) string { return t.state })}
	byZone   = filter{values: scalar(func(t *thing) string { return t.zone })}
	byCIDR   = filter{values: scalar(func(t *thing) string { return t.cidr.String() })}
	byTagKey = filter{func(_ *store, t *thing) []string {
		return each(t.allTags(), func(t tag) string { return t.key })
	}, indexed("tag-key")}
)

var filters = map[Kind]map[string]filter{
	KindVPC:    {"vpc-id": byID, "cidr": byCIDR, "state": byState},
	KindSubnet: {"subnet-id": byID, "vpc-id": byVPC, "cidr-block": byCIDR, "availability-zone": byZone, "state": byState},
	KindSecurityGroup: {
		"group-id": byID, "vpc-id": byVPC, "group-name": byName,
		"ip-permission.group-id": byRule(kindIngress), "egress.ip-permission.group-id": byRule(kindEgress),
	},
	KindInterface: {
		"network-interface-id": byID, "vpc-id": byVPC, "subnet-id": byUse(KindSubnet), "group-id": byUse(KindSecurityGroup),
		"status": byState, "description": byName, "availability-zone": byZone, "attachment.instance-id": byUse(KindInstance),
	},
	KindVolume: {"volume-id": byID, "status": byState, "availability-zone": byZone, "attachment.instance-id": byUse(KindInstance)},
	KindInstance: {
		"instance-id": byID, "vpc-id": byVPC, "subnet-id": byUse(KindSubnet), "instance.group-id": byUse(KindSecurityGroup),
		"availability-zone": byZone, "instance-state-name": {values: scalar(instanceState)},
	},
	KindAddress:    {"allocation-id": byID, "public-ip": {values: scalar((*thing).physicalID)}},
	KindNATGateway: {"nat-gateway-id": byID, "vpc-id": byVPC, "subnet-id": byUse(KindSubnet), "state": byState},
	KindRouteTable: {
		"route-table-id": byID, "vpc-id": byVPC,
		"route.destination-cidr-block":    byRoute(func(t *thing) string { return t.cidr.String() }),
		"route.vpc-peering-connection-id": byRoute(func(t *thing) string { return t.target }),
		"association.subnet-id": {values: func(s *store, t *thing) []string {
			return each(ofKind(s.users(t.id), kindAssociation), func(a *thing) string { return a.uses[1] })
		}},
	},
	KindPeering: {
		"vpc-peering-connection-id": byID, "status-code": byState,
		"requester-vpc-info.vpc-id": {scalar(func(t *thing) string { return t.uses[0] }), lookupUsers},
		"accepter-vpc-info.vpc-id":  {scalar(func(t *thing) string { return t.uses[1] }), lookupUsers},
	},
}

func tagValues(t *thing, key string) []string {
	return each(only(t.allTags(), func(t tag) bool { return t.key == key }), func(t tag) string { return t.value })
}

func filterFor(kind Kind, name string) (filter, bool) {
	if key, ok := strings.CutPrefix(name, "tag:"); ok {
		return filter{func(_ *store, t *thing) []string { return tagValues(t, key) }, indexed(name)}, true
	}
	if name == "tag-key" {
		return byTagKey, true
	}
	f, ok := filters[kind][name]
	return f, ok
}

var wildcardToken = regexp.MustCompile(`(?s)\\.|.`)

// pattern reads a filter value, in which * and ? are wildcards unless a backslash
// comes first. The expression is nil if there is no wildcard.
func pattern(value string) (literal string, wild *regexp.Regexp) {
	if !strings.ContainsAny(value, `*?\`) {
		return value, nil
	}
	expression, wildcards := "", false
	for _, token := range wildcardToken.FindAllString(value, -1) {
		if token == "*" || token == "?" {
			expression, wildcards = expression+"."+token, true // EC2's ? is zero or one character
			continue
		}
		if len(token) > 1 {
			token = strings.TrimPrefix(token, `\`)
		}
		literal, expression = literal+token, expression+regexp.QuoteMeta(strings.ToValidUTF8(token, "\uFFFD"))
	}
	if !wildcards {
		return literal, nil
	}
	return "", regexp.MustCompile("(?s)^" + expression + "$")
}

// query is what every EC2 Describe call asks.
type query struct {
	kind    Kind
	ids     []*string
	filters []*ec2.Filter
	max     *int64
	token   *string
}

func (r *Region) search(q query) ([]*thing, *string, *refusal) {
	if q.max != nil && len(q.ids) > 0 {
		return nil, nil, refuse("InvalidParameterCombination", "A list of ids cannot be used with the parameter maxResults")
	}
	if q.max != nil && (*q.max < 5 || *q.max > 1000 && q.kind != KindVolume) {
		return nil, nil, refuse("InvalidParameterValue", "Value ( %d ) for parameter maxResults is invalid. Expecting a value between 5 and 1000.", *q.max)
	}
	candidates, size := r.store.all(q.kind), r.pageSize(q.max, math.MaxInt)
	tests := []func(*thing) bool{func(t *thing) bool { return t.kind == q.kind }}
	for _, f := range q.filters {
		test, narrowed, err := r.compile(q.kind, aws.StringValue(f.Name), aws.StringValueSlice(f.Values))
		if err != nil {
			return nil, nil, err
		}
		if tests = append(tests, test); len(narrowed) < len(candidates) {
			candidates = narrowed
		}
	}
	if len(q.ids) > 0 {
		var err *refusal
		if candidates, err = r.needAll(q.kind, q.ids); err != nil {
			return nil, nil, err
		}
		size = len(candidates)
	}
	return page(candidates, q.token, size, func(t *thing) bool {
		return !slices.ContainsFunc(tests, func(test func(*thing) bool) bool { return !test(t) })
	})
}

// compile returns a filter's test, and the fewest things that the index can narrow it to.
func (r *Region) compile(kind Kind, name string, values []string) (test func(*thing) bool, candidates []*thing, err *refusal) {
	f, known := filterFor(kind, name)
	if !known {
		return nil, nil, refuse("InvalidParameterValue", "The filter '%s' is invalid", name)
	}
	if len(values) > 200 {
		return nil, nil, refuse("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
	}
	if len(values) == 0 || slices.Contains(values, "") {
		r.violate("%s filter %q has the values %q", kind.short(), name, values)
	}
	candidates = r.store.all(kind)
	if len(values) == 0 {
		// The worst that EC2 might do with it.
		return func(*thing) bool { return true }, candidates, nil
	}
	var literals []string
	var wilds []*regexp.Regexp
	for _, value := range values {
		if literal, wild := pattern(value); wild != nil {
			wilds = append(wilds, wild)
		} else {
			literals = append(literals, literal)
		}
	}
	if f.lookup != nil && wilds == nil && !slices.Contains(literals, "") {
		candidates = union(each(literals, func(value string) []*thing { return f.lookup(r.store, kind, value) })...)
	} else if key, ok := strings.CutPrefix(name, "tag:"); ok {
		candidates = r.store.find(kind, "tag-key", key)
	}
	return func(t *thing) bool {
		return slices.ContainsFunc(f.values(r.store, t), func(have string) bool {
			return slices.Contains(literals, have) || slices.ContainsFunc(wilds, func(w *regexp.Regexp) bool { return w.MatchString(have) })
		})
	}, candidates, nil
}
