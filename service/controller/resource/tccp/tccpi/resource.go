// Package tccpi is the step for the stack with the role that accepts a cluster's peering in the management account.
package tccpi

import (
	"context"
	_ "embed"
	"text/template"

	"github.com/giantswarm/microerror"

	"github.com/holdfast-operator/holdfast/service/controller/controllercontext"
	"github.com/holdfast-operator/holdfast/service/controller/key"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/cfstack"
	"github.com/holdfast-operator/holdfast/service/controller/resource/tccp/internal/whole"
	"github.com/holdfast-operator/holdfast/service/internal/aws"
)

//go:embed stack.yaml.tmpl
var templateText string

var stackTemplate = template.Must(template.New("tccpi").Parse(templateText))

type templateValues struct{ ID, RoleName, TenantAccount string }

// New returns the step.
func New() whole.StackStep {
	return whole.StackStep{Resource: cfstack.New(whole.PeerRole, cfstack.Content{Template: render, Fixed: true})}
}

func render(_ context.Context, cc *controllercontext.TCCP, _ *aws.Stack) (aws.Template, error) {
	wanted, err := whole.Render(cc, stackTemplate, templateValues{ID: cc.Owner.Cluster, RoleName: key.AWSPeerRoleName(cc.Owner.Cluster), TenantAccount: cc.Tenant.ID})
	wanted.Capabilities = []string{"CAPABILITY_NAMED_IAM"}
	return wanted, microerror.Mask(err)
}
