package awssim

import (
	"fmt"
	"net/http"
	"path"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go/service/sts"
)

var stsOperations = map[string]operation{
	"AssumeRole": op(reads, (*Region).assumeRole),
	"GetCallerIdentity": op(reads, func(r *Region, _ *sts.GetCallerIdentityInput) (*sts.GetCallerIdentityOutput, *refusal) {
		return &sts.GetCallerIdentityOutput{Account: &r.account.id, UserId: new("AIDASIMULATED")}, nil
	}),
}

var (
	rolePattern        = regexp.MustCompile(`^arn:aws[a-z-]*:iam::(\d{12}):role/[\w+=,.@/-]+$`)
	sessionNamePattern = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)
)

// session is who an access key stands for.
type session struct {
	account, role, arn string
	expires            time.Time
}

// DenyRole refuses to let anyone assume a role, and refuses the calls of those who already have.
func (s *Sim) DenyRole(arn string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.denied[arn] = true
}

// AllowRole undoes DenyRole. Every well-formed role starts out allowed.
func (s *Sim) AllowRole(arn string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.denied, arn)
}

func (s *Sim) session(accessKey string) session {
	s.mu.Lock()
	defer s.mu.Unlock()
	if who, ok := s.sessions[accessKey]; ok {
		return who
	}
	return session{account: HomeAccount, arn: Operator}
}

func (s *Sim) authorize(who session, svc *service, action string) *refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	if who.role != "" && time.Now().After(who.expires) {
		return refuse("ExpiredToken", "The security token included in the request is expired").withStatus(http.StatusForbidden)
	}
	if s.denied[who.role] {
		return refuse(svc.denied, "User: %s is not authorized to perform: %s", who.arn, action).withStatus(http.StatusForbidden)
	}
	return nil
}

func accountOfRole(arn string) string {
	if match := rolePattern.FindStringSubmatch(arn); match != nil {
		return match[1]
	}
	return ""
}

func (r *Region) assumeRole(in *sts.AssumeRoleInput) (*sts.AssumeRoleOutput, *refusal) {
	if !sessionNamePattern.MatchString(*in.RoleSessionName) {
		return nil, unsatisfied("roleSessionName", `Member must have length at most 64 and satisfy regular expression pattern: [\w+=,.@-]*`)
	}
	lifetime := time.Hour
	if in.DurationSeconds != nil {
		lifetime = time.Duration(*in.DurationSeconds) * time.Second
	}
	if lifetime > time.Hour {
		return nil, invalid("The requested DurationSeconds exceeds the MaxSessionDuration set for this role.")
	}
	if id := in.ExternalId; id != nil && (len(*id) > 1224 || !externalIDPattern.MatchString(*id)) {
		return nil, unsatisfied("externalId", `Member must have length at most 1224 and satisfy regular expression pattern: [\w+=,.@:\/-]*`)
	}
	trusted := r.sim.trusts(*in.RoleArn, r.caller, stringField(in, "ExternalId"))
	r.sim.mu.Lock()
	defer r.sim.mu.Unlock()
	if accountOfRole(*in.RoleArn) == "" || r.sim.denied[*in.RoleArn] || !trusted {
		return nil, cannotAssume(r.caller, *in.RoleArn)
	}
	key := fmt.Sprintf("ASIA%016X", r.sim.serial.Add(1))
	who := session{
		account: r.account.id, role: *in.RoleArn, expires: time.Now().Add(lifetime),
		arn: "arn:aws:sts::" + r.account.id + ":assumed-role/" + path.Base(*in.RoleArn) + "/" + *in.RoleSessionName,
	}
	r.sim.sessions[key] = who
	return &sts.AssumeRoleOutput{
		AssumedRoleUser: &sts.AssumedRoleUser{Arn: &who.arn, AssumedRoleId: new("AROASIMULATED:" + *in.RoleSessionName)},
		Credentials:     &sts.Credentials{AccessKeyId: &key, SecretAccessKey: new("simulated-secret"), SessionToken: new("simulated-token"), Expiration: &who.expires},
	}, nil
}

func unsatisfied(member, constraint string) *refusal {
	return invalid("1 validation error detected: Value at '%s' failed to satisfy constraint: %s", member, constraint)
}
