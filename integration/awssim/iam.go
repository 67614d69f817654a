package awssim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/iam"
)

var iamOperations = map[string]operation{"GetRole": op(reads, (*Region).getRole)}

// role is an IAM role that a stack made.
type role struct {
	path     string
	trust    *Policy
	policies []*Policy
	created  time.Time
}

var (
	roleNamePattern   = regexp.MustCompile(`^[\w+=,.@-]{1,64}$`)
	externalIDPattern = regexp.MustCompile(`^[\w+=,.@:/-]+$`)
)

// AddUser makes an access key stand for a user of an account, and returns the user's ARN.
func (s *Sim) AddUser(account, name, accessKeyID string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sessions[accessKeyID] = session{account: account, arn: "arn:aws:iam::" + account + ":user/" + name}
	return s.sessions[accessKeyID].arn
}

// RequireExternalID makes a role's trust demand an external id. An empty one lifts the demand.
func (s *Sim) RequireExternalID(roleARN, id string) {
	s.state.Lock()
	defer s.state.Unlock()
	s.externalIDs[roleARN] = id
}

// principal is the ARN that policies name: a role's, not its session's.
func (who session) principal() string { return cmp.Or(who.role, who.arn) }

func (r *Region) roleARN(path, name string) string {
	return "arn:aws:iam::" + r.account.id + ":role" + path + name
}

func (r *Region) roleNamed(name string) *thing {
	return first(only(r.account.dns.all(KindRole), func(t *thing) bool { return strings.EqualFold(t.name, name) }))
}

func (s *Sim) role(arn string) *thing {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a := s.accounts[accountOfRole(arn)]; a != nil {
		return a.dns.get(KindRole, arn)
	}
	return nil
}

// trusts reports whether a role lets a caller in. One that no stack made trusts everyone.
func (s *Sim) trusts(arn string, who session, externalID string) bool {
	if wanted := s.externalIDs[arn]; wanted != "" && wanted != externalID {
		return false
	}
	t := s.role(arn)
	if t == nil {
		return true
	}
	allowed, denied := judge(ask{who: who, action: "sts:AssumeRole", resource: arn}.with("sts:externalid", externalID), t.role.trust)
	return allowed && !denied
}

func cannotAssume(who session, arn string) *refusal {
	return refuse("AccessDenied", "User: %s is not authorized to perform: sts:AssumeRole on resource: %s", who.arn, arn).withStatus(http.StatusForbidden)
}

func policyFrom(document any) (*Policy, *refusal) {
	body, isText := document.(string)
	if !isText {
		encoded, _ := json.Marshal(document) // the template's digest has encoded it already
		body = string(encoded)
	}
	p, err := ParsePolicy(body)
	if err != nil {
		return nil, refuse(iam.ErrCodeMalformedPolicyDocumentException, "%v", err)
	}
	return p, nil
}

func draftRole(t *thing, p map[string]any) *refusal {
	t.name = cmp.Or(t.name, fmt.Sprintf("%.25s-%.25s-%X", t.stack.name, t.logicalID, t.stack.serial))
	if !roleNamePattern.MatchString(t.name) {
		return unsatisfied("roleName", `Member must have length at most 64 and satisfy regular expression pattern: [\w+=,.@-]+`)
	}
	trust, err := policyFrom(p["AssumeRolePolicyDocument"])
	if err != nil {
		return err
	}
	if slices.ContainsFunc(trust.statements, func(s statement) bool { return len(s.Principal) == 0 || len(s.Resource) > 0 }) {
		return refuse(iam.ErrCodeMalformedPolicyDocumentException, "A trust policy needs the field Principal, and cannot have the field Resource")
	}
	t.role = &role{path: cmp.Or(text(p["Path"]), "/"), trust: trust, created: time.Now()}
	for _, entry := range list(p["Policies"]) {
		inline, _ := entry.(map[string]any)
		policy, err := policyFrom(inline["PolicyDocument"])
		if err != nil {
			return err
		}
		t.role.policies = append(t.role.policies, policy)
	}
	return nil
}

// checkCapabilities refuses a template with IAM resources that the caller has not acknowledged.
func (t *template) checkCapabilities(given []*string) *refusal {
	if t == nil {
		return nil
	}
	have := aws.StringValueSlice(given)
	var missing string
	for _, d := range t.Resources {
		switch {
		case d.Type != KindRole || slices.Contains(have, cfn.CapabilityCapabilityNamedIam):
		case d.Properties["RoleName"] != nil:
			missing = cfn.CapabilityCapabilityNamedIam
		case !slices.Contains(have, cfn.CapabilityCapabilityIam):
			missing = cmp.Or(missing, cfn.CapabilityCapabilityIam)
		}
	}
	if missing == "" {
		return nil
	}
	return refuse(cfn.ErrCodeInsufficientCapabilitiesException, "Requires capabilities : [%s]", missing)
}

func roleID(t *thing) string { return fmt.Sprintf("AROA%017X", t.serial) }

func (r *Region) getRole(in *iam.GetRoleInput) (*iam.GetRoleOutput, *refusal) {
	t := r.roleNamed(*in.RoleName)
	if t == nil {
		return nil, refuse(iam.ErrCodeNoSuchEntityException, "The role with name %s cannot be found.", *in.RoleName).withStatus(http.StatusNotFound)
	}
	return &iam.GetRoleOutput{Role: &iam.Role{
		Arn: &t.id, RoleName: &t.name, RoleId: new(roleID(t)), Path: &t.role.path, CreateDate: &t.role.created,
		AssumeRolePolicyDocument: new(url.PathEscape(t.role.trust.text)),
		Tags:                     each(t.allTags(), func(t tag) *iam.Tag { return &iam.Tag{Key: &t.key, Value: &t.value} }),
	}}, nil
}
