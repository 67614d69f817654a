package main

import (
	"context"
	"time"

	"github.com/holdfast-operator/holdfast/pkg/chain"
	"github.com/holdfast-operator/holdfast/pkg/hold"
)

const (
	codeRetained     = "Retained"
	retainedUntilKey = "retainedUntil"
)

// retention gives a person time to copy files out after a delete that was a mistake.
type retention struct{ period time.Duration }

func (retention) Name() string { return "retention" }

// EnsureCreated drops the end of a period that came with a copy of a terminating object.
func (retention) EnsureCreated(ctx context.Context, _ any) error {
	return chain.Record(ctx, map[string]string{retainedUntilKey: ""})
}

func (r retention) EnsureDeleted(ctx context.Context, _ any) error {
	now := chain.Now(ctx)
	until, err := time.Parse(time.RFC3339, chain.Recorded(ctx, retainedUntilKey))
	if err != nil {
		// The period has not begun. Recording its end keeps a restart from beginning it again.
		until = now.Add(r.period).UTC().Truncate(time.Second)
		if err := chain.Record(ctx, map[string]string{retainedUntilKey: until.Format(time.RFC3339)}); err != nil {
			return err
		}
	}
	if now.Before(until) {
		hold.Until(ctx, hold.Reason{
			Code:       codeRetained,
			Message:    "Keeping the directory until " + until.Format(time.RFC3339),
			RetryAfter: until.Sub(now),
		})
	}
	return nil
}

// PlanDeleted is empty, because the step deletes nothing and waits for no one.
// Without this method, a plan would show the step as unknown.
func (retention) PlanDeleted(context.Context, any) (chain.Plan, error) {
	return chain.Plan{}, nil
}
