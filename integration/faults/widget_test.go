package faults

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/giantswarm/operatorkit/v7/pkg/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/holdfast-operator/holdfast/integration/fixture/widget"
	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const (
	widgetChain    = "widget"
	widgetRegion   = "eu-central-1"
	widgetTemplate = "Resources: {VPC: {Type: 'AWS::EC2::VPC', Properties: {CidrBlock: 10.1.0.0/24}}}"
	ownerTag       = "widget"
	// A Widget has a stack of each name, unless someone else has taken it.
	mainStack, logsStack = "main", "logs"
)

// defects break the Widget chain in the ways that real controllers are broken.
type defects struct {
	releasesOnAcceptedDelete, trustsCache, deletesByName, forgetsItsStack bool
	ignoresItsCRD, makesNoClaim, deletesTheOtherStack                     bool
	books                                                                 bookkeeping
}

func (d defects) chain(cloud *cloudformation.CloudFormation) chain.Chain {
	parts := chain.ByLabel(widget.Empty("Part"), widget.Label)
	guard := widget.AwaitParts(parts)
	if await := guard.Delete; d.trustsCache {
		guard.Delete = func(ctx context.Context, obj *unstructured.Unstructured) error {
			if cached, err := chain.CachedDependents(ctx, parts); len(cached) == 0 {
				return err
			}
			return await(ctx, obj)
		}
	}
	return chain.Chain{
		Name:         widgetChain,
		For:          widget.Empty("Widget"),
		Dependents:   []*chain.Dependent{parts},
		Resources:    []resource.Interface{stackStep{d, cloud, logsStack}, stackStep{d, cloud, mainStack}, guard},
		VerifyIntent: !d.ignoresItsCRD,
		Unclaimed:    d.makesNoClaim,
		Receipts:     d.books != 0 && d.books != leavesNoReceipt,
	}
}

type stackStep struct {
	defects
	cloud *cloudformation.CloudFormation
	name  string
}

func (s stackStep) Name() string { return s.name }

func (s stackStep) EnsureCreated(ctx context.Context, obj any) error {
	if stack, err := s.find(ctx); err != nil || stack != nil {
		return err
	}
	_, err := s.cloud.CreateStackWithContext(ctx, &cloudformation.CreateStackInput{
		StackName:    &s.name,
		TemplateBody: new(widgetTemplate),
		Tags:         []*cloudformation.Tag{{Key: new(ownerTag), Value: new(uidOf(obj))}},
	})
	return err
}

func (s stackStep) EnsureDeleted(ctx context.Context, obj any) error {
	if s.deletesTheOtherStack {
		s.name = mainStack
	}
	stack, err := s.find(ctx)
	if stack == nil || s.forgetsItsStack {
		return err
	}
	isOurs := slices.ContainsFunc(stack.Tags, func(t *cloudformation.Tag) bool { return *t.Key == ownerTag && *t.Value == uidOf(obj) })
	if isOurs && s.books != deletesUnannounced || s.books == listsWhatItSpares {
		if err := chain.WillDelete(ctx, hold.Ref{Kind: "Stack", Name: *stack.StackId}); err != nil {
			return err
		}
	}
	if !isOurs && !s.deletesByName {
		return nil
	}

	if aws.StringValue(stack.StackStatus) != cloudformation.StackStatusDeleteInProgress {
		if _, err := s.cloud.DeleteStackWithContext(ctx, &cloudformation.DeleteStackInput{StackName: stack.StackId}); err != nil {
			return err
		}
	}
	if !s.releasesOnAcceptedDelete {
		hold.Until(ctx, hold.Reason{Code: "StackDeleting", Message: "Waiting for the stack", Blockers: hold.CloudResources("Stack", []string{s.name})})
	}
	return nil
}

func (s stackStep) find(ctx context.Context) (*cloudformation.Stack, error) {
	found, err := s.cloud.DescribeStacksWithContext(ctx, &cloudformation.DescribeStacksInput{StackName: &s.name})
	if refusal, ok := errors.AsType[awserr.Error](err); ok && strings.Contains(refusal.Message(), "does not exist") {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return found.Stacks[0], nil
}

func uidOf(obj any) string { return string(obj.(*unstructured.Unstructured).GetUID()) }
