package armsim

import (
	"encoding/json"
	"slices"
	"strings"
)

const maxRules = 1000

type namedRule = document[ruleProperties]

type securityGroupProperties struct {
	SecurityRules []namedRule
}

func (g securityGroupProperties) lacks(rule *resource) bool {
	return !slices.ContainsFunc(g.SecurityRules, func(r namedRule) bool { return strings.EqualFold(r.Name, rule.name) })
}

// applySecurityGroup replaces the whole rule list. That drops the rules left
// out, and revives those that were being deleted.
func (s *Simulator) applySecurityGroup(p path, doc document[securityGroupProperties]) (*resource, *refusal) {
	rules := doc.Properties.SecurityRules
	for i, rule := range rules {
		if no := checkRule(rule, rules[:i]); no != nil {
			return nil, no
		}
	}
	group := s.ensure(p, doc.Location)
	for _, old := range slices.Clone(group.children) {
		if doc.Properties.lacks(old) {
			s.remove(old)
		}
	}
	for _, rule := range rules {
		r := s.ensure(group.child(KindRule, rule.Name), group.location)
		r.rule = rule.Properties
		s.supersede(r)
		s.provision(r)
	}
	return group, nil
}

// dropsRules says whether a PUT of a whole group leaves out a rule that it has.
func (s *Simulator) dropsRules(req request) bool {
	defer s.enter()()
	var doc document[securityGroupProperties]
	group := s.resources[req.path.key()]
	return group != nil && json.Unmarshal(req.body, &doc) == nil && slices.ContainsFunc(group.children, doc.Properties.lacks)
}

func (s *Simulator) applyRule(p path, rule namedRule) (*resource, *refusal) {
	group := s.resources[p.parentPath().key()]
	var others []namedRule
	for _, other := range group.children {
		if !strings.EqualFold(other.name, p.name) {
			others = append(others, namedRule{Name: other.name, Properties: other.rule})
		}
	}
	rule.Name = p.name
	if no := checkRule(rule, others); no != nil {
		return nil, no
	}
	r := s.ensure(p, group.location)
	r.rule = rule.Properties
	return r, nil
}

func checkRule(rule namedRule, others []namedRule) *refusal {
	if no := firstOf(checkName(rule.Name), rule.Properties.check(rule.Name)); no != nil {
		return no
	}
	if len(others) >= maxRules {
		return badRequest("SecurityRulesCountLimitReached", "A network security group has at most %d rules.", maxRules)
	}
	for _, other := range others {
		if strings.EqualFold(other.Name, rule.Name) {
			return badRequest("DuplicateResourceName", "Two security rules have the name %s.", rule.Name)
		}
		if other.Properties.Priority == rule.Properties.Priority && strings.EqualFold(other.Properties.Direction, rule.Properties.Direction) {
			return badRequest("SecurityRuleConflict", "Security rule %s conflicts with rule %s. Rules cannot have the same Priority and Direction.", rule.Name, other.Name)
		}
	}
	return nil
}
