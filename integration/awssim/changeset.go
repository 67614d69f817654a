package awssim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go/aws"
	cfn "github.com/aws/aws-sdk-go/service/cloudformation"
)

type changeSet struct {
	id, name, description string
	serial                uint64
	stack                 *stack
	body                  packed
	tags                  []tag
	capabilities          []*string
	changes               []*cfn.ResourceChange
	request               string // a fingerprint, if the request had a token
	created, ready        time.Time

	empty, obsolete, executed bool
	outcome                   string // of its execution, once that has ended
}

func (c *changeSet) position() uint64 { return c.serial }

func (c *changeSet) status() (status, execution, reason string) {
	switch {
	case time.Now().Before(c.ready):
		return cfn.ChangeSetStatusCreateInProgress, cfn.ExecutionStatusUnavailable, ""
	case c.empty:
		return cfn.ChangeSetStatusFailed, cfn.ExecutionStatusUnavailable,
			"The submitted information didn't contain changes. Submit different information to create a change set."
	case c.executed:
		return cfn.ChangeSetStatusCreateComplete, cmp.Or(c.outcome, cfn.ExecutionStatusExecuteInProgress), ""
	case c.obsolete:
		return cfn.ChangeSetStatusCreateComplete, cfn.ExecutionStatusObsolete, ""
	}
	return cfn.ChangeSetStatusCreateComplete, cfn.ExecutionStatusAvailable, ""
}

// followStack brings the change sets in line with their stack's new status.
func (r *Region) followStack(s *stack) {
	for _, c := range slices.Clone(s.changeSets) {
		switch {
		case s.status == cfn.StackStatusDeleteComplete:
			r.dropChangeSet(c)
		case !c.executed:
			c.obsolete = true
		case c.outcome != "" || strings.HasSuffix(s.status, "IN_PROGRESS"):
		case s.status == cfn.StackStatusCreateComplete || s.status == cfn.StackStatusUpdateComplete:
			c.outcome = cfn.ExecutionStatusExecuteComplete
		default:
			c.outcome = cfn.ExecutionStatusExecuteFailed
		}
	}
}

func (r *Region) dropChangeSet(c *changeSet) {
	delete(r.changeSets, c.id)
	c.stack.changeSets = only(c.stack.changeSets, func(other *changeSet) bool { return other != c })
}

func (s *stack) changeSet(name string) *changeSet {
	return first(only(s.changeSets, func(c *changeSet) bool { return c.name == name }))
}

func (r *Region) findChangeSet(nameOrID string, stackName *string) (*changeSet, *refusal) {
	c := r.changeSets[nameOrID]
	if !strings.HasPrefix(nameOrID, "arn:") {
		if stackName == nil {
			return nil, invalid("StackName must be specified if ChangeSetName is not specified as an ARN.")
		}
		s, err := r.stackToChange(*stackName)
		if err != nil {
			return nil, err
		}
		c = s.changeSet(nameOrID)
	}
	if c == nil {
		return nil, refuse(cfn.ErrCodeChangeSetNotFoundException, "ChangeSet [%s] does not exist", nameOrID).withStatus(http.StatusNotFound)
	}
	return c, nil
}

func (r *Region) createChangeSet(in *cfn.CreateChangeSetInput) (*cfn.CreateChangeSetOutput, *refusal) {
	if !stackNamePattern.MatchString(*in.ChangeSetName) {
		return nil, unsatisfied("changeSetName", "Member must have length at most 128 and satisfy regular expression pattern: [a-zA-Z][-a-zA-Z0-9]*")
	}
	var request string
	if in.ClientToken != nil {
		request = fingerprint(in)
	}
	if c, _ := r.findChangeSet(*in.ChangeSetName, in.StackName); c != nil {
		if request == "" || request != c.request {
			return nil, refuse(cfn.ErrCodeAlreadyExistsException, "ChangeSet %s already exists", c.name)
		}
		return &cfn.CreateChangeSetOutput{Id: &c.id, StackId: &c.stack.id}, nil
	}
	s, t, tags, err := r.changeSetSubject(in)
	if err != nil {
		return nil, err
	}
	serial, now := r.sim.serial.Add(1), time.Now()
	c := &changeSet{
		id:   r.arn("cloudformation", fmt.Sprintf("changeSet/%s/00000000-0000-4000-8000-%012x", *in.ChangeSetName, serial)),
		name: *in.ChangeSetName, description: aws.StringValue(in.Description), serial: serial, stack: s, request: request,
		body: pack(t.body), tags: tags, capabilities: in.Capabilities, changes: r.changes(s, t, tags),
		created: now, ready: now.Add(r.sim.config.OperationTime),
		empty: len(s.members) > 0 && t.digest == s.digest && slices.Equal(tags, s.tags),
	}
	slices.SortFunc(c.changes, func(a, b *cfn.ResourceChange) int { return cmp.Compare(*a.LogicalResourceId, *b.LogicalResourceId) })
	r.changeSets[c.id], s.changeSets = c, append(s.changeSets, c)
	return &cfn.CreateChangeSetOutput{Id: &c.id, StackId: &s.id}, nil
}

// changeSetSubject finds the stack to update, or makes the empty one that a CREATE change set waits in.
func (r *Region) changeSetSubject(in *cfn.CreateChangeSetInput) (*stack, *template, []tag, *refusal) {
	if kind := aws.StringValue(in.ChangeSetType); kind == "" || kind == cfn.ChangeSetTypeUpdate {
		s, err := r.stackToChange(*in.StackName)
		if err != nil {
			return nil, nil, nil, err
		}
		t, tags, err := s.proposal(&cfn.UpdateStackInput{
			TemplateBody: in.TemplateBody, UsePreviousTemplate: in.UsePreviousTemplate, Tags: in.Tags, Capabilities: in.Capabilities,
		})
		return s, t, tags, err
	} else if kind != cfn.ChangeSetTypeCreate {
		return nil, nil, nil, unsatisfied("changeSetType", "Member must be CREATE or UPDATE")
	}
	tags := stackTags(in.Tags)
	t, err := parseTemplate(aws.StringValue(in.TemplateBody))
	if err := cmp.Or(checkStackName(*in.StackName), checkTags(tags), err, t.checkCapabilities(in.Capabilities)); err != nil {
		return nil, nil, nil, err
	}
	s := r.stackByName[*in.StackName]
	if s == nil {
		s = r.newStack(*in.StackName, nil, t)
		r.setStatus(s, cfn.StackStatusReviewInProgress, "User Initiated")
	} else if s.status != cfn.StackStatusReviewInProgress {
		return nil, nil, nil, invalid("Stack [%s] already exists and cannot be created again with the changeSet [%s].", s.name, *in.ChangeSetName)
	}
	return s, t, tags, nil
}

// numbered gives a list's elements positions to page by.
type numbered[T any] struct {
	index int
	value T
}

func (n numbered[T]) position() uint64 { return uint64(n.index) }

func pageOf[T any](all []T, token *string, size int) ([]T, *string, *refusal) {
	items := make([]numbered[T], len(all))
	for i, value := range all {
		items[i] = numbered[T]{i, value}
	}
	items, next, err := page(items, token, size, nil)
	return each(items, func(n numbered[T]) T { return n.value }), next, err
}

func (r *Region) describeChangeSet(in *cfn.DescribeChangeSetInput) (*cfn.DescribeChangeSetOutput, *refusal) {
	c, err := r.findChangeSet(*in.ChangeSetName, in.StackName)
	if err != nil {
		return nil, err
	}
	status, execution, reason := c.status()
	out := &cfn.DescribeChangeSetOutput{
		ChangeSetId: &c.id, ChangeSetName: &c.name, StackId: &c.stack.id, StackName: &c.stack.name, Description: optional(c.description),
		Status: &status, ExecutionStatus: &execution, StatusReason: optional(reason), CreationTime: &c.created, Capabilities: c.capabilities,
		Tags: each(c.tags, func(t tag) *cfn.Tag { return &cfn.Tag{Key: &t.key, Value: &t.value} }),
	}
	if status != cfn.ChangeSetStatusCreateComplete {
		return out, nil
	}
	changes, next, err := pageOf(c.changes, in.NextToken, r.pageSize(nil, stackPageSize))
	out.NextToken, out.Changes = next, each(changes, func(change *cfn.ResourceChange) *cfn.Change {
		return &cfn.Change{Type: new(cfn.ChangeTypeResource), ResourceChange: change}
	})
	return out, err
}

func (r *Region) listChangeSets(in *cfn.ListChangeSetsInput) (*cfn.ListChangeSetsOutput, *refusal) {
	s, err := r.stackToChange(*in.StackName)
	if err != nil {
		return nil, err
	}
	sets, next, err := page(s.changeSets, in.NextToken, r.pageSize(nil, stackPageSize), func(c *changeSet) bool { return c.outcome == "" })
	return &cfn.ListChangeSetsOutput{NextToken: next, Summaries: each(sets, func(c *changeSet) *cfn.ChangeSetSummary {
		status, execution, reason := c.status()
		return &cfn.ChangeSetSummary{
			ChangeSetId: &c.id, ChangeSetName: &c.name, StackId: &s.id, StackName: &s.name, Description: optional(c.description),
			Status: &status, ExecutionStatus: &execution, StatusReason: optional(reason), CreationTime: &c.created,
		}
	})}, err
}

func (r *Region) executeChangeSet(in *cfn.ExecuteChangeSetInput) (*cfn.ExecuteChangeSetOutput, *refusal) {
	c, err := r.findChangeSet(*in.ChangeSetName, in.StackName)
	if err != nil {
		return nil, err
	}
	out, s := &cfn.ExecuteChangeSetOutput{}, c.stack
	if again, err := s.repeated(in.ClientRequestToken, in); again || err != nil {
		return out, err
	}
	if status, execution, _ := c.status(); status != cfn.ChangeSetStatusCreateComplete {
		return nil, refuse(cfn.ErrCodeInvalidChangeSetStatusException, "ChangeSet [%s] cannot be executed in its current status of [%s]", c.id, status)
	} else if execution != cfn.ExecutionStatusAvailable {
		return nil, refuse(cfn.ErrCodeInvalidChangeSetStatusException, "ChangeSet [%s] cannot be executed in its current execution status of [%s]", c.id, execution)
	}
	for _, other := range only(s.changeSets, func(other *changeSet) bool { return other != c }) {
		r.dropChangeSet(other)
	}
	t, _ := parseTemplate(c.body.String()) // it parsed when the change set was made
	c.executed = true
	s.accept(r.caller, in.ClientRequestToken, in)
	if s.status != cfn.StackStatusReviewInProgress {
		r.startUpdate(s, t, c.tags)
		return out, nil
	}
	s.tags = c.tags
	s.adopt(t)
	r.startCreate(s, t, "")
	return out, nil
}

func (r *Region) deleteChangeSet(in *cfn.DeleteChangeSetInput) (*cfn.DeleteChangeSetOutput, *refusal) {
	out := &cfn.DeleteChangeSetOutput{}
	c, err := r.findChangeSet(*in.ChangeSetName, in.StackName)
	if err != nil && err.code == cfn.ErrCodeChangeSetNotFoundException {
		return out, nil
	} else if err != nil {
		return nil, err
	}
	if status, execution, _ := c.status(); status == cfn.ChangeSetStatusCreateInProgress || execution == cfn.ExecutionStatusExecuteInProgress {
		return nil, refuse(cfn.ErrCodeInvalidChangeSetStatusException, "Cannot delete ChangeSet in status %s and execution status %s", status, execution)
	}
	r.dropChangeSet(c)
	return out, nil
}

func (r *Region) executesRemoval(in *cfn.ExecuteChangeSetInput) bool {
	defer r.lock()()
	c, err := r.findChangeSet(*in.ChangeSetName, in.StackName)
	return err == nil && destructive(c.changes)
}
