package aws

import (
	"sync/atomic"
	"time"
)

// progress is how far one cluster's teardown has come, which decides what
// listings it may trust. A time that is not known counts as now, so a restart
// only makes it stricter.
type progress struct {
	nodesGone, stacksGone time.Time
	// stacksSeen is when a pass last found a stack of the nodes.
	stacksSeen time.Time
	deleted    map[string]time.Time // by kind
	// deleting has the names of the stacks whose deletion was running at the last look.
	deleting map[string]bool
	// turns has, for each account that admitted a pass over the cluster, that pass's Done. Its context would keep all that it has read.
	turns map[*scope]<-chan struct{}

	// These two are also written between passes. cleared is a listing without such stacks.
	awaiting atomic.Bool
	cleared  atomic.Pointer[span]
}

func newProgress() *progress {
	return &progress{deleted: map[string]time.Time{}, deleting: map[string]bool{}, turns: map[*scope]<-chan struct{}{}}
}

// SetDeleting notes whether CloudFormation is deleting a stack for the cluster's teardown.
func (c *Client) SetDeleting(stackName string, deleting bool) { c.deleting[stackName] = deleting }

// Deleting returns what SetDeleting last noted. It is false after a restart.
func (c *Client) Deleting(stackName string) bool { return c.deleting[stackName] }

// SawNodes tells the client what a look at the cluster's dependents found.
func (c *Client) SawNodes(remain bool) {
	if remain {
		c.nodesGone, c.stacksGone = time.Time{}, time.Time{}
	} else {
		orNow(&c.nodesGone)
	}
}

// sawStacks is told what a look at the nodes' stacks found, and when it ended.
// An earlier listing without them counts too, unless any was seen since it began.
func (p *progress) sawStacks(remain bool, at time.Time) {
	switch earlier := p.cleared.Load(); {
	case remain:
		p.stacksGone, p.stacksSeen = time.Time{}, time.Now()
	case !p.stacksGone.IsZero():
	case earlier != nil && !earlier.began.Before(p.nodesGone) && earlier.began.After(p.stacksSeen):
		p.stacksGone = earlier.ended
	default:
		p.stacksGone = at
	}
}

func (p *progress) sentDelete(kind string) { p.deleted[kind] = time.Now() }

// quietSince is since when neither the cluster nor holdfast has changed things of a kind.
func (p *progress) quietSince(kind string) time.Time {
	if orNow(&p.stacksGone).After(p.deleted[kind]) {
		return p.stacksGone
	}
	return p.deleted[kind]
}

func orNow(t *time.Time) time.Time {
	if t.IsZero() {
		*t = time.Now()
	}
	return *t
}
