package awssim

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// ask is one permission that a call needs.
type ask struct {
	who                       session
	action, resource          string
	resourceTags, requestTags []tag
	keys                      map[string][]string // further condition keys, in lower case
}

func (a ask) with(key string, values ...string) ask {
	keys := map[string][]string{key: present(values...)}
	for k, v := range a.keys {
		keys[k] = v
	}
	a.keys = keys
	return a
}

var (
	tagCondition  = regexp.MustCompile(`(?i)^(?:(aws:RequestTag)|(?:aws|ec2|elasticloadbalancing|iam):ResourceTag)/(.+)$`)
	conditionKeys = []string{
		"aws:calledvia", "aws:principalaccount", "aws:principalarn", "aws:requestedregion", "aws:resourceaccount",
		"aws:securetransport", "aws:sourceaccount", "aws:sourcearn", "aws:tagkeys", "iam:awsservicename",
		"kms:requestalias", "kms:resourcealiases", "s3:resourceaccount", "sts:externalid",
	}
	operatorPattern = regexp.MustCompile(`^(ForAllValues:|ForAnyValue:)?(?:String|Arn|(Bool)|(Null))(Not)?(Equals|EqualsIgnoreCase|Like)?(IfExists)?$`)
)

func checkCondition(operator, key string) error {
	m := operatorPattern.FindStringSubmatch(operator)
	if m == nil || (m[2]+m[3] == "") == (m[5] == "") {
		return fmt.Errorf("the condition operator %s is not simulated", operator)
	}
	if !tagCondition.MatchString(key) && !slices.Contains(conditionKeys, strings.ToLower(key)) {
		return fmt.Errorf("the condition key %s is not simulated", key)
	}
	return nil
}

// values reads a condition key. It has none if the request lacks it.
func (a ask) values(key string) []string {
	if m := tagCondition.FindStringSubmatch(key); m != nil {
		tags := a.resourceTags
		if m[1] != "" {
			tags = a.requestTags
		}
		return each(only(tags, func(t tag) bool { return strings.EqualFold(t.key, m[2]) }), func(t tag) string { return t.value })
	}
	switch key = strings.ToLower(key); key {
	case "aws:tagkeys":
		return each(a.requestTags, func(t tag) string { return t.key })
	case "aws:principalaccount":
		return []string{a.who.account}
	case "aws:principalarn":
		return []string{a.who.principal()}
	case "aws:securetransport": // loopback stands for AWS's TLS endpoints
		return []string{"true"}
	case "s3:resourceaccount":
		return a.keys["aws:resourceaccount"]
	}
	return a.keys[key]
}

func holds(operator string, wanted, have []string) bool {
	m := operatorPattern.FindStringSubmatch(operator)
	set, null, negated, comparison, ifExists := m[1], m[3] != "", m[4] != "", m[5], m[6] != ""
	passes := func(value string) bool {
		return negated != slices.ContainsFunc(wanted, func(w string) bool {
			switch {
			case comparison == "Like" || strings.Contains(operator, "Arn"):
				return glob(w, value)
			case comparison == "Equals":
				return w == value
			}
			return strings.EqualFold(w, value)
		})
	}
	switch {
	case null:
		return slices.Contains(wanted, strconv.FormatBool(len(have) == 0))
	case len(have) == 0:
		return ifExists || set == "ForAllValues:" || negated && set == ""
	case set == "ForAllValues:":
		return len(only(have, passes)) == len(have)
	}
	return slices.ContainsFunc(have, passes)
}
