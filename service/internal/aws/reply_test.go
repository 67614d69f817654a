package aws

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-operator/holdfast/integration/awssim"
)

// proxied is a simulated cluster with one leftover of each kind, behind a proxy.
type proxied struct {
	pool *Pool
	site Site
	vpc  string
	// meddle, if set, may answer a request itself. cloud is the simulator.
	meddle atomic.Pointer[func(w http.ResponseWriter, r *http.Request, cloud http.Handler)]
}

func newProxied(t *testing.T) (*proxied, *Client) {
	withoutAWSSettings(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "dummy")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "dummy")
	cloud := awssim.New(awssim.Config{})
	t.Cleanup(cloud.Close)
	target, err := url.Parse(cloud.URL("holdfast"))
	equal(t, nil, err)

	p, forward := &proxied{}, httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if meddle := p.meddle.Load(); meddle != nil {
			(*meddle)(w, r, forward)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	p.pool = NewPool(Config{Endpoint: proxy.URL, RateLimit: 1e6, MaxPasses: 4})

	region, owned := cloud.Region(tenant.Account, "eu-central-1"), awssim.Tags{"kubernetes.io/cluster/h7k2q": "owned"}
	stack, err := region.SeedLegacyControlPlane(awssim.Cluster{ID: "h7k2q", Installation: "harbor"})
	equal(t, nil, err)
	p.vpc = stack.Resources["VPC"]
	equal(t, nil, errOf(region.SeedNodePool(awssim.Cluster{ID: "h7k2q", Installation: "harbor"}, "a1b2c", p.vpc)))
	subnet, zone := stack.Resources["PrivateSubnetEuCentral1a"], region.AddHostedZone("example.com", nil)
	region.AddRecord(zone, "shop.example.com", "A", "192.0.2.1")
	region.AddVolume("", owned)
	region.AddClassicLoadBalancer(awssim.LoadBalancer{Name: "web", Subnets: []string{subnet}, Tags: owned})
	region.AddTargetGroup(p.vpc, "web", owned)
	p.site = Site{Owner: Owner{Cluster: "h7k2q"}, Stack: &Stack{ID: stack.ID, Protected: true, Outputs: map[string]string{"HostedZoneID": zone, "InternalHostedZoneID": zone}}}

	c, err := p.pool.Open(t.Context(), tenant, "eu-central-1")
	equal(t, nil, err)
	return p, c
}

// rewrite replaces the status and body of every reply.
func (p *proxied) rewrite(change func(sent string) (status int, body string)) {
	p.meddle.Store(new(func(w http.ResponseWriter, r *http.Request, cloud http.Handler) {
		recorded := httptest.NewRecorder()
		cloud.ServeHTTP(recorded, r)
		status, body := change(recorded.Body.String())
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
}

func TestAReplyThatIsNotTheAPIsIsAnError(t *testing.T) {
	const page = "<!DOCTYPE html><html><body><p>Sign in to continue. Your token: s3cr3t</p></body></html>"
	fixed := func(status int, body string) func(string) (int, string) {
		return func(string) (int, string) { return status, body }
	}
	replies := map[string]func(sent string) (int, string){
		"a web page":             fixed(200, page),
		"an empty body":          fixed(200, ""),
		"no content":             fixed(204, ""),
		"plain text":             fixed(200, "OK"),
		"JSON":                   fixed(200, `{"Volumes":[]}`),
		"another action's XML":   fixed(200, "<ListQueuesResponse><ListQueuesResult/></ListQueuesResponse>"),
		"an error as a success":  fixed(200, "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"),
		"a proxy's 404":          fixed(404, page),
		"an empty 404":           fixed(404, ""),
		"a proxy's 403":          fixed(403, "Forbidden"),
		"a gateway's 502":        fixed(502, page),
		"half a body":            func(sent string) (int, string) { return 200, sent[:len(sent)/2] },
		"a body without its end": func(sent string) (int, string) { return 200, sent[:strings.LastIndex(sent, "</")] },
		"a page after the body":  func(sent string) (int, string) { return 200, sent + page },
	}

	p, c := newProxied(t)
	ctx := t.Context()
	records, err := c.Records(ctx, p.site)
	equal(t, nil, err)
	volumes, err := c.Volumes(ctx, p.site)
	equal(t, nil, err)
	fresh := 0
	calls := map[string]func() error{
		"sts:AssumeRole": func() error {
			fresh++
			return errOf(p.pool.Open(ctx, Role{ARN: fmt.Sprint(tenant.ARN, fresh), Account: tenant.Account}, "eu-central-1"))
		},
		"cloudformation:DescribeStacks":    func() error { return errOf(c.Stack(ctx, p.site.Stack.ID)) },
		"cloudformation:ListStacks":        func() error { return errOf(c.listChildStacks(context.WithValue(ctx, listingKey{}, true))) },
		"cloudformation:CreateStack":       func() error { return errOf(c.CreateStack(ctx, "new", Template{Body: "{}"})) },
		"cloudformation:DeleteStack":       func() error { return c.DeleteStack(ctx, &Stack{ID: "none"}) },
		"ec2:DescribeVolumes":              func() error { return errOf(c.Volumes(ctx, p.site)) },
		"ec2:DescribeVpcs":                 func() error { return errOf(c.VPCRange(ctx, p.vpc)) },
		"ec2:CreateTags":                   func() error { return c.MarkVPC(ctx, p.vpc, "mark") },
		"ec2:DeleteVolume":                 func() error { return volumes.Delete(ctx) },
		"elb:DescribeLoadBalancers":        func() error { return errOf(c.listClassic(ctx)) },
		"elb:DeleteLoadBalancer":           func() error { return c.classicKind().delete(ctx, "web") },
		"elbv2:DescribeTargetGroups":       func() error { return errOf(c.listTargetGroups(ctx)) },
		"elbv2:DeleteTargetGroup":          func() error { return c.targetGroupKind().delete(ctx, "none") },
		"route53:ListResourceRecordSets":   func() error { return errOf(c.Records(ctx, p.site)) },
		"route53:ChangeResourceRecordSets": func() error { return records.Delete(ctx) },
	}
	for name, reply := range replies {
		p.rewrite(reply)
		for call, send := range calls {
			t.Run(name+"/"+call, func(t *testing.T) {
				err := send()
				reason, _ := p.pool.Explain(err)
				equal(t, CodeReplyInvalid, reason.Code)
				equal(t, true, strings.Contains(reason.Message, call))
				equal(t, false, WasRefused(err))
				equal(t, false, strings.Contains(fmt.Sprint(err, reason), "s3cr3t"))
			})
		}
	}

	t.Run("a reply without its result", func(t *testing.T) {
		p.rewrite(fixed(200, "<ListStacksResponse/>"))
		equal(t, true, hasCode(calls["cloudformation:ListStacks"](), errCodeInvalidReply))
		p.rewrite(fixed(200, "<AssumeRoleResponse><AssumeRoleResult/></AssumeRoleResponse>"))
		equal(t, true, hasCode(calls["sts:AssumeRole"](), errCodeInvalidReply))
		p.rewrite(fixed(200, "<ListResourceRecordSetsResponse/>"))
		equal(t, true, calls["route53:ListResourceRecordSets"]() != nil)
	})
	t.Run("a long reply", func(t *testing.T) {
		head := "<ListStacksResponse><ListStacksResult><StackSummaries>" + strings.Repeat("<member><StackName>a</StackName></member>", headBytes/10)
		const tail = "</StackSummaries></ListStacksResult></ListStacksResponse>"
		for body, isWhole := range map[string]bool{head + tail: true, head: false, head + "</ListStacksResponse>": false, head + "<member>" + tail: false, head + tail + page: false} {
			p.rewrite(fixed(200, body))
			equal(t, isWhole, calls["cloudformation:ListStacks"]() == nil)
		}
	})
	t.Run("the operator's own web identity", func(t *testing.T) {
		t.Setenv("AWS_ACCESS_KEY_ID", "")
		t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::222222222222:role/operator")
		t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", fileWith(t, []byte("pod-token")))
		p.rewrite(fixed(200, page))
		_, err := NewPool(p.pool.config).Open(ctx, tenant, "eu-central-1")
		equal(t, true, strings.Contains(fmt.Sprint(err), errCodeInvalidReply))
	})
}

func TestAnEmptyPageWithANextTokenIsFollowed(t *testing.T) {
	p, c := newProxied(t)
	ctx := t.Context()
	query := func(action, token string) string {
		return fmt.Sprintf("<%[1]sResponse><%[1]sResult><%[2]s>0</%[2]s></%[1]sResult></%[1]sResponse>", action, token)
	}
	ec2 := func(action string) string {
		return fmt.Sprintf("<%[1]sResponse><nextToken>0</nextToken></%[1]sResponse>", action)
	}
	count := func(found *Leftovers, err error) (bool, error) { return err == nil && len(found.Items) > 0, err }
	ids := func(found map[string]string, err error) (bool, error) { return len(found) > 0, err }

	for firstPage, finds := range map[string]func() (bool, error){
		query("DescribeStacks", "NextToken"): func() (bool, error) {
			stack, err := c.Stack(ctx, p.site.Stack.ID)
			return stack != nil, err
		},
		query("ListStackResources", "NextToken"): func() (bool, error) {
			members, err := c.Members(ctx, &Stack{ID: p.site.Stack.ID})
			return len(members) > 0, err
		},
		ec2("DescribeVpcs"): func() (bool, error) {
			_, exists, err := c.VPCMark(ctx, p.vpc)
			return exists, err
		},
		ec2("DescribeVolumes"): func() (bool, error) { return count(c.Volumes(ctx, p.site)) },
		query("ListStacks", "NextToken"): func() (bool, error) {
			found, err := c.listChildStacks(ctx)
			return len(found[p.site.Cluster]) > 0, err
		},
		query("DescribeLoadBalancers", "NextMarker"): func() (bool, error) { return ids(c.listClassic(ctx)) },
		query("DescribeTargetGroups", "NextMarker"):  func() (bool, error) { return ids(c.listTargetGroups(ctx)) },
		"<ListResourceRecordSetsResponse><IsTruncated>true</IsTruncated><NextRecordName>example.com.</NextRecordName>" +
			"<NextRecordType>NS</NextRecordType></ListResourceRecordSetsResponse>": func() (bool, error) { return count(c.Records(ctx, p.site)) },
	} {
		t.Run(firstPage[1:strings.Index(firstPage, "Response")], func(t *testing.T) {
			p.meddle.Store(new(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
				p.meddle.Store(nil)
				fmt.Fprint(w, firstPage)
			}))
			found, err := finds()
			equal(t, nil, err)
			equal(t, true, found)
		})
	}
}
