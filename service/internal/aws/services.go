package aws

import (
	sdk "github.com/aws/aws-sdk-go/aws"
	"github.com/aws/aws-sdk-go/aws/client"
	"github.com/aws/aws-sdk-go/aws/credentials"
	"github.com/aws/aws-sdk-go/aws/session"
	"github.com/aws/aws-sdk-go/service/cloudformation"
	"github.com/aws/aws-sdk-go/service/ec2"
	"github.com/aws/aws-sdk-go/service/elb"
	"github.com/aws/aws-sdk-go/service/elbv2"
	"github.com/aws/aws-sdk-go/service/kms"
	"github.com/aws/aws-sdk-go/service/route53"
	"github.com/aws/aws-sdk-go/service/s3"
)

// services are the SDK's clients for one role and region.
//
// They are stored without their services' types. The linker keeps every operation of a type
// that reflection could reach, and those that holdfast never calls would add a sixth to the binary.
type services struct {
	*scope
	role, account, region string
	creds                 *credentials.Credentials

	clients struct{ cloudformation, ec2, elb, elbv2, route53, kms, s3 *client.Client }
}

func (s *services) connect(base *session.Session, hasOneEndpoint bool) {
	assumed, c := &sdk.Config{Credentials: s.creds, Retryer: retryer{}, EnforceShouldRetryCheck: new(true)}, &s.clients
	c.cloudformation = cloudformation.New(base, assumed).Client
	c.ec2 = ec2.New(base, assumed).Client
	c.elb = elb.New(base, assumed).Client
	c.elbv2 = elbv2.New(base, assumed).Client
	c.route53 = route53.New(base, assumed).Client
	c.kms = kms.New(base, assumed).Client
	// One endpoint for every service has no host name for each bucket.
	c.s3 = s3.New(base, assumed, &sdk.Config{S3ForcePathStyle: &hasOneEndpoint}).Client
	s.limiter.govern(c.cloudformation, c.ec2, c.elb, c.elbv2, c.route53, c.kms, c.s3)
}

func (s *services) cloudformation() *cloudformation.CloudFormation {
	return &cloudformation.CloudFormation{Client: s.clients.cloudformation}
}

func (s *services) ec2() *ec2.EC2 { return &ec2.EC2{Client: s.clients.ec2} }

func (s *services) elb() *elb.ELB { return &elb.ELB{Client: s.clients.elb} }

func (s *services) elbv2() *elbv2.ELBV2 { return &elbv2.ELBV2{Client: s.clients.elbv2} }

func (s *services) route53() *route53.Route53 { return &route53.Route53{Client: s.clients.route53} }

func (s *services) kms() *kms.KMS { return &kms.KMS{Client: s.clients.kms} }

func (s *services) s3() *s3.S3 { return &s3.S3{Client: s.clients.s3} }
