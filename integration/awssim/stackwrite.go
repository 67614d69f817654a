package awssim

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go/aws"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
)

var stackOperations = map[string]operation{
	"CreateStack":                 op(writes, (*Region).createStack),
	"UpdateStack":                 op(writes, (*Region).updateStack),
	"DeleteStack":                 op(destroys, (*Region).deleteStack),
	"UpdateTerminationProtection": op(writes, (*Region).updateProtection),
	"ContinueUpdateRollback":      op(writes, (*Region).continueUpdateRollback),
	"RollbackStack":               op(writes, (*Region).rollbackStack),
	"DescribeStacks":              op(reads, (*Region).describeStacks),
	"ListStacks":                  op(reads, (*Region).listStacks),
	"ListStackResources":          op(reads, (*Region).listStackResources),
	"DescribeStackResources":      op(reads, (*Region).describeStackResources),
	"DescribeStackEvents":         op(reads, (*Region).describeStackEvents),
	"GetTemplate":                 op(reads, (*Region).getTemplate),
	"CreateChangeSet":             op(writes, (*Region).createChangeSet),
	"ExecuteChangeSet":            op(writes, (*Region).executeChangeSet),
	"DeleteChangeSet":             op(writes, (*Region).deleteChangeSet),
	"DescribeChangeSet":           op(reads, (*Region).describeChangeSet),
	"ListChangeSets":              op(reads, (*Region).listChangeSets),
}

var (
	stackNamePattern = regexp.MustCompile(`^[a-zA-Z][-a-zA-Z0-9]{0,127}$`)
	tokenPattern     = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]{0,127}$`)

	updatable = []string{
		cfn.StackStatusCreateComplete, cfn.StackStatusUpdateComplete, cfn.StackStatusImportComplete,
		cfn.StackStatusUpdateRollbackComplete, cfn.StackStatusImportRollbackComplete,
	}
	undeletable = []string{
		cfn.StackStatusRollbackInProgress, cfn.StackStatusUpdateInProgress, cfn.StackStatusUpdateRollbackInProgress,
		cfn.StackStatusUpdateCompleteCleanupInProgress, cfn.StackStatusUpdateRollbackCompleteCleanupInProgress,
		cfn.StackStatusImportInProgress, cfn.StackStatusImportRollbackInProgress,
	}
)

func checkStackName(name string) *refusal {
	if !stackNamePattern.MatchString(name) {
		return unsatisfied("stackName", "Member must have length at most 128 and satisfy regular expression pattern: [a-zA-Z][-a-zA-Z0-9]*")
	}
	return nil
}

func checkNameOrID(nameOrID string) *refusal {
	if strings.HasPrefix(nameOrID, "arn:") {
		return nil
	}
	return checkStackName(nameOrID)
}

func checkToken(token *string) *refusal {
	if token != nil && !tokenPattern.MatchString(*token) {
		return unsatisfied("clientRequestToken", "Member must have length at most 128 and satisfy regular expression pattern: [a-zA-Z0-9][-a-zA-Z0-9]*")
	}
	return nil
}

func checkTags(tags []tag) *refusal {
	if len(tags) > 50 {
		return unsatisfied("tags", "Member must have length less than or equal to 50")
	}
	for i, t := range tags {
		switch {
		case t.key == "" || utf8.RuneCountInString(t.key) > 128 || utf8.RuneCountInString(t.value) > 256:
			return unsatisfied("tags", "A key must have 1 to 128 characters and a value at most 256")
		case strings.HasPrefix(strings.ToLower(t.key), "aws:"):
			return invalid("Tag keys starting with 'aws:' are reserved for internal use")
		case slices.ContainsFunc(tags[:i], func(earlier tag) bool { return earlier.key == t.key }):
			return invalid("Duplicate tag key %s", t.key)
		}
	}
	return nil
}

func stackTags(in []*cfn.Tag) []tag {
	tags := each(in, func(t *cfn.Tag) tag { return tag{*t.Key, *t.Value} })
	slices.SortFunc(tags, func(a, b tag) int { return cmp.Compare(a.key, b.key) })
	return tags
}

func fingerprint(input any) string {
	encoded, _ := json.Marshal(input) // the SDK's inputs are plain data
	sum := sha256.Sum256(encoded)
	return string(sum[:])
}

// repeated reports a retry of a request that the stack has accepted.
func (s *stack) repeated(token *string, input any) (bool, *refusal) {
	earlier, used := s.requests[aws.StringValue(token)]
	if used && earlier != fingerprint(input) {
		return false, refuse(cfn.ErrCodeTokenAlreadyExistsException, "ClientRequestToken %s already exists for stack %s", *token, s.name)
	}
	return used, checkToken(token)
}

func (s *stack) accept(caller session, token *string, input any) {
	s.caller = caller
	if s.token = aws.StringValue(token); token != nil {
		s.requests[*token] = fingerprint(input)
	}
}

func (r *Region) stackToChange(nameOrID string) (*stack, *refusal) {
	if s := r.findStack(nameOrID); s != nil {
		return s, nil
	}
	return nil, cmp.Or(checkNameOrID(nameOrID), invalid("Stack [%s] does not exist", nameOrID))
}

func (r *Region) createStack(in *cfn.CreateStackInput) (*cfn.CreateStackOutput, *refusal) {
	tags := stackTags(in.Tags)
	t, err := parseTemplate(aws.StringValue(in.TemplateBody))
	if err := cmp.Or(checkStackName(*in.StackName), checkToken(in.ClientRequestToken), checkTags(tags), err, t.checkCapabilities(in.Capabilities)); err != nil {
		return nil, err
	}
	if s := r.stackByName[*in.StackName]; s != nil {
		if again, err := s.repeated(in.ClientRequestToken, in); again || err != nil {
			return &cfn.CreateStackOutput{StackId: &s.id}, err
		}
		return nil, refuse(cfn.ErrCodeAlreadyExistsException, "Stack [%s] already exists", s.name)
	}
	onFailure := aws.StringValue(in.OnFailure)
	if in.DisableRollback != nil && in.OnFailure != nil {
		return nil, invalid("Either DisableRollback or OnFailure can be specified, not both.")
	} else if aws.BoolValue(in.DisableRollback) {
		onFailure = cfn.OnFailureDoNothing
	}
	s := r.newStack(*in.StackName, tags, t)
	s.protected = aws.BoolValue(in.EnableTerminationProtection)
	s.hiddenReads, r.hideNext = r.hideNext, 0
	s.accept(r.caller, in.ClientRequestToken, in)
	r.startCreate(s, t, onFailure)
	return &cfn.CreateStackOutput{StackId: &s.id}, nil
}

func (r *Region) updateStack(in *cfn.UpdateStackInput) (*cfn.UpdateStackOutput, *refusal) {
	s, err := r.stackToChange(*in.StackName)
	if err != nil {
		return nil, err
	}
	out := &cfn.UpdateStackOutput{StackId: &s.id}
	if again, err := s.repeated(in.ClientRequestToken, in); again || err != nil {
		return out, err
	}
	t, tags, err := s.proposal(in)
	if err != nil {
		return nil, err
	}
	if t.digest == s.digest && slices.Equal(tags, s.tags) {
		return nil, invalid("No updates are to be performed.")
	}
	s.accept(r.caller, in.ClientRequestToken, in)
	r.startUpdate(s, t, tags)
	return out, nil
}

// proposal reads the template and the tags that an update asks for. Tags replace the stack's whole list.
func (s *stack) proposal(in *cfn.UpdateStackInput) (*template, []tag, *refusal) {
	if s.status == cfn.StackStatusCreateFailed || s.status == cfn.StackStatusUpdateFailed {
		return nil, nil, invalid("This stack is currently in a non-terminal [%s] state. To update the stack from this state, please use the disable-rollback parameter with update-stack API.", s.status)
	}
	if !slices.Contains(updatable, s.status) {
		return nil, nil, invalid("Stack:%s is in %s state and can not be updated.", s.id, s.status)
	}
	body, tags := aws.StringValue(in.TemplateBody), s.tags
	if aws.BoolValue(in.UsePreviousTemplate) {
		body = s.body.String()
	}
	if in.Tags != nil {
		tags = stackTags(in.Tags)
	}
	t, err := parseTemplate(body)
	if err := cmp.Or(checkTags(tags), err, t.checkCapabilities(in.Capabilities)); err != nil {
		return nil, nil, err
	}
	for _, m := range s.members {
		if d, kept := t.Resources[m.logicalID]; kept && d.Type != m.kind {
			return nil, nil, invalid("Update of resource type is not permitted. The new template modifies resource type of the following resources: [%s]", m.logicalID)
		}
	}
	return t, tags, nil
}

func (r *Region) dropsResources(in *cfn.UpdateStackInput) bool {
	t, err := parseTemplate(aws.StringValue(in.TemplateBody))
	defer r.lock()()
	s := r.findStack(*in.StackName)
	return err == nil && s != nil && destructive(r.changes(s, t, s.tags))
}

func (r *Region) deleteStack(in *cfn.DeleteStackInput) (*cfn.DeleteStackOutput, *refusal) {
	out, s := &cfn.DeleteStackOutput{}, r.findStack(*in.StackName)
	if s == nil || s.status == cfn.StackStatusDeleteComplete {
		return out, cmp.Or(checkNameOrID(*in.StackName), checkToken(in.ClientRequestToken))
	}
	if again, err := s.repeated(in.ClientRequestToken, in); again || err != nil {
		return out, err
	}
	retain := aws.StringValueSlice(in.RetainResources)
	retained := only(s.members, func(m *member) bool { return !m.gone() && slices.Contains(retain, m.logicalID) })
	force := aws.StringValue(in.DeletionMode) == cfn.DeletionModeForceDeleteStack
	switch {
	case s.status == cfn.StackStatusDeleteInProgress:
		return out, nil
	case s.protected:
		return nil, invalid("Stack [%s] cannot be deleted while TerminationProtection is enabled", s.name)
	case slices.Contains(undeletable, s.status):
		return nil, invalid("Stack [%s] cannot be deleted while in status %s", s.id, s.status)
	case (force || len(retain) > 0) && s.status != cfn.StackStatusDeleteFailed:
		return nil, invalid("Invalid operation on stack [%s]. You can retain resources or force a deletion only when the stack is in the DELETE_FAILED state.", s.id)
	case len(retained) != len(retain):
		return nil, invalid("The specified resources to retain must be in a valid state.")
	}
	for _, m := range retained {
		m.retain = true
	}
	s.accept(r.caller, in.ClientRequestToken, in)
	r.startDelete(s, force)
	return out, nil
}

func (r *Region) updateProtection(in *cfn.UpdateTerminationProtectionInput) (*cfn.UpdateTerminationProtectionOutput, *refusal) {
	s, err := r.stackToChange(*in.StackName)
	if err != nil {
		return nil, err
	}
	if s.status == cfn.StackStatusDeleteInProgress || s.status == cfn.StackStatusDeleteComplete {
		return nil, invalid("Termination protection cannot be updated due to stack %s being in %s state.", s.id, s.status)
	}
	s.protected = *in.EnableTerminationProtection
	return &cfn.UpdateTerminationProtectionOutput{StackId: &s.id}, nil
}

func (r *Region) continueUpdateRollback(in *cfn.ContinueUpdateRollbackInput) (*cfn.ContinueUpdateRollbackOutput, *refusal) {
	_, err := r.rollBack("ContinueUpdateRollback", *in.StackName, in.ClientRequestToken, in, cfn.StackStatusUpdateRollbackFailed)
	return &cfn.ContinueUpdateRollbackOutput{}, err
}

func (r *Region) rollbackStack(in *cfn.RollbackStackInput) (*cfn.RollbackStackOutput, *refusal) {
	id, err := r.rollBack("RollbackStack", *in.StackName, in.ClientRequestToken, in, cfn.StackStatusCreateFailed, cfn.StackStatusUpdateFailed)
	return &cfn.RollbackStackOutput{StackId: &id}, err
}

func (r *Region) rollBack(action, nameOrID string, token *string, input any, from ...string) (id string, err *refusal) {
	s, err := r.stackToChange(nameOrID)
	if err != nil {
		return "", err
	}
	if again, err := s.repeated(token, input); again || err != nil {
		return s.id, err
	}
	if !slices.Contains(from, s.status) {
		return "", invalid("%s cannot be called from current stack status %s", action, s.status)
	}
	s.accept(r.caller, token, input)
	if s.status == cfn.StackStatusCreateFailed {
		r.startRollback(s, s.reason)
	} else {
		r.startUpdateRollback(s, "User Initiated")
	}
	return s.id, nil
}
