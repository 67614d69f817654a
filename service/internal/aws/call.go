package aws

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go/aws/awserr"
	"github.com/aws/aws-sdk-go/aws/client"
	"github.com/aws/aws-sdk-go/aws/request"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/service/internal/cloudmetrics"
)

const (
	passRetries = 3
	// A listing occupies no worker, and starting it again would cost every page.
	listingRetries = 20
)

// retryer repeats only what AWS certainly did not apply, and never sleeps: the
// limiter spaces the attempts.
type retryer struct{}

func (retryer) MaxRetries() int                           { return listingRetries }
func (retryer) RetryRules(*request.Request) time.Duration { return 0 }

func (retryer) ShouldRetry(r *request.Request) bool {
	if r.IsErrorExpired() {
		return r.RetryCount == 0
	}
	return IsThrottled(r.Error) && (r.RetryCount < passRetries || isListing(r))
}

var serviceNames = map[string]string{"Elastic Load Balancing": "elb", "Elastic Load Balancing v2": "elbv2", "Route 53": "route53"}

// instrument counts each attempt, and names the call in its error.
func instrument(c *client.Client) {
	service, renamed := serviceNames[c.ServiceID]
	if !renamed {
		service = strings.ToLower(c.ServiceID)
	}
	c.Handlers.CompleteAttempt.PushBack(func(r *request.Request) {
		result := cloudmetrics.OK
		if IsThrottled(r.Error) {
			result = cloudmetrics.Throttled
		} else if r.Error != nil {
			result = cloudmetrics.Failed
		}
		cloudmetrics.Observe("aws", service, r.Operation.Name, result)
	})
	c.Handlers.AfterRetry.PushBack(func(r *request.Request) {
		if cause, ok := errors.AsType[awserr.Error](r.Error); ok {
			r.Error = &callError{call: service + ":" + r.Operation.Name, cause: cause}
		}
	})
}

// govern makes every attempt wait for a token and, if it writes, pass the fence
// as the last thing before it is sent. HTTP methods cannot tell: reads are POSTs too.
func (l *limiter) govern(clients ...*client.Client) {
	for _, c := range clients {
		instrument(c)
		decodeInTurn(c)
		// By default the SDK goes on after an error, and the fence's nil would replace it.
		c.Handlers.Sign.AfterEachFn = request.HandlerListStopOnError
		c.Handlers.Sign.PushFront(func(r *request.Request) { r.Error = l.wait(r.Context()) })
		c.Handlers.Sign.PushBack(func(r *request.Request) {
			if name := r.Operation.Name; !strings.HasPrefix(name, "Describe") && !strings.HasPrefix(name, "List") && !strings.HasPrefix(name, "Get") {
				r.Error = mayWrite(r.Context())
			}
		})
		c.Handlers.CompleteAttempt.PushBack(func(r *request.Request) { l.observe(r.AttemptTime, IsThrottled(r.Error)) })
	}
}

type writeCheckKey struct{}

// CheckWrites makes every write that is sent with the context ask check first. check may read from AWS.
func CheckWrites(ctx context.Context, check func(context.Context) error) context.Context {
	return context.WithValue(ctx, writeCheckKey{}, check)
}

func mayWrite(ctx context.Context) error {
	if check, ok := ctx.Value(writeCheckKey{}).(func(context.Context) error); ok {
		if err := check(ctx); err != nil {
			return err
		}
	}
	return chain.MayWrite(ctx)
}
