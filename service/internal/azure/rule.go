package azure

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v8"

	"github.com/holdfast-operator/holdfast/service/internal/person"
)

const (
	lastPriority = 4096
	// priorityTTL outlasts the time from reading a group to writing a rule.
	priorityTTL = 2 * time.Minute
)

// Rule is a security rule. Of each side, set either the one value or the list.
type Rule struct {
	Description                 string
	Direction, Access, Protocol string
	Priority                    int32

	Source, Destination   string
	Sources, Destinations []string
	// Port is the destination's.
	Port string

	// sourcePort is empty for any.
	sourcePort string
}

func ruleFrom(p armnetwork.SecurityRulePropertiesFormat) Rule {
	values := func(pointers []*string) (list []string) {
		for _, pointer := range pointers {
			list = append(list, value(pointer))
		}
		return list
	}
	return Rule{
		Description: value(p.Description), Priority: value(p.Priority),
		Direction: string(value(p.Direction)), Access: string(value(p.Access)), Protocol: string(value(p.Protocol)),
		Source: value(p.SourceAddressPrefix), Sources: values(p.SourceAddressPrefixes),
		Destination: value(p.DestinationAddressPrefix), Destinations: values(p.DestinationAddressPrefixes),
		Port:       value(p.DestinationPortRange),
		sourcePort: strings.TrimPrefix(value(p.SourcePortRange), "*") + strings.Join(values(p.SourcePortRanges), ","),
	}
}

// Equal compares what two rules do: lists as sets, and without the description.
func (r Rule) Equal(other Rule) bool { return r.effect() == other.effect() }

func (r Rule) effect() string {
	set := func(one string, many []string) []string {
		all := slices.DeleteFunc(append(slices.Clone(many), one), func(s string) bool { return s == "" })
		return slices.Compact(slices.Sorted(slices.Values(all)))
	}
	return strings.ToLower(fmt.Sprintln(r.Direction, r.Access, r.Protocol, r.Priority,
		set(r.Source, r.Sources), r.sourcePort, set(r.Destination, r.Destinations), r.Port))
}

// putRule starts to write one rule, and so leaves the group's others alone. It holds the pass.
func (s *Session) putRule(ctx context.Context, part Part, r Rule) error {
	properties := &armnetwork.SecurityRulePropertiesFormat{
		Description:          &r.Description,
		Direction:            new(armnetwork.SecurityRuleDirection(r.Direction)),
		Access:               new(armnetwork.SecurityRuleAccess(r.Access)),
		Protocol:             new(armnetwork.SecurityRuleProtocol(r.Protocol)),
		Priority:             &r.Priority,
		SourcePortRange:      new("*"),
		DestinationPortRange: &r.Port,
	}
	properties.SourceAddressPrefix, properties.SourceAddressPrefixes = oneOrMany(r.Source, r.Sources)
	properties.DestinationAddressPrefix, properties.DestinationAddressPrefixes = oneOrMany(r.Destination, r.Destinations)
	return s.start(ctx, write, part, r.effect(), func(ctx context.Context) error {
		_, err := s.clients.rules.BeginCreateOrUpdate(ctx, s.ResourceGroup, s.SecurityGroup, part.Name, armnetwork.SecurityRule{Properties: properties}, nil)
		return err
	})
}

func oneOrMany(one string, many []string) (*string, []*string) {
	if one != "" {
		return &one, nil
	}
	return nil, to.SliceOfPtrs(many...)
}

type priorityKey struct {
	group    string
	priority int32
}

func (s *Session) priorityKey(priority int32) priorityKey {
	return priorityKey{strings.ToLower(s.Part(securityGroup, s.SecurityGroup).ID), priority}
}

// Priority returns a number after the given one for a rule from Get: its own if
// that will do, or else the lowest free one from start. Passes that run at once
// see the same free numbers, so the choice is remembered for a while.
func (s *Session) Priority(rule Part, start, after int32) (int32, error) {
	if rule.Exists && rule.Rule.Priority > after {
		return rule.Rule.Priority, nil
	}
	taken := map[int32]bool{}
	for _, other := range s.rules {
		taken[other.Rule.Priority] = true
	}

	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	for key := s.priorityKey(max(start, after+1)); key.priority <= lastPriority; key.priority++ {
		if chosenFor, chosen := cached[string](s.pool.priorities, key); !taken[key.priority] && (!chosen || chosenFor == rule.ID) {
			s.pool.priorities.Set(key, rule.ID, priorityTTL)
			return key.priority, nil
		}
	}
	return 0, person.Needed(CodeQuotaExceeded,
		fmt.Sprintf("No priority from %d to %d is free for %s; remove a rule from the group", max(start, after+1), lastPriority, rule.title()),
		s.Part(securityGroup, s.SecurityGroup).Ref())
}

// EnsureRule holds the pass until a rule is as wanted, and writes it if need be.
func (s *Session) EnsureRule(ctx context.Context, part Part, want Rule) error {
	if !s.NeedsWrite(ctx, part, part.Rule.Equal(want)) {
		return nil
	}
	return s.putRule(ctx, part, want)
}
