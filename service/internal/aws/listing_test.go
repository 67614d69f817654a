package aws

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAListingAnswersOnlyIfItBeganLateEnoughAndIsRecent(t *testing.T) {
	const took = 400 * time.Millisecond
	for name, tc := range map[string]struct {
		age, since time.Duration // since counts from the first snapshot's start
		role       string
		fails      bool
		walks      int
	}{
		"a recent one is shared":             {age: 2 * time.Second, walks: 1},
		"also with another role":             {role: "other", walks: 1},
		"not one that began before a change": {since: time.Millisecond, walks: 2},
		"not an old one":                     {age: 4 * time.Second, walks: 2},
		"not another role's failure":         {role: "other", fails: true, walks: 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var l listing
				walks := 0
				read := func(role string, since time.Time) error {
					return errOf(query{listing: &l, role: role, since: since, grace: time.Second, walk: func(context.Context) (index, error) {
						time.Sleep(took)
						if walks++; tc.fails && walks == 1 {
							return nil, errors.New("denied")
						}
						return index{}, nil
					}}.read(t.Context()))
				}
				start := time.Now()
				equal(t, tc.fails, read("", start) != nil)
				time.Sleep(tc.age)
				equal(t, nil, read(tc.role, start.Add(tc.since)))
				equal(t, tc.walks, walks)
			})
		})
	}
}

func taking(took time.Duration) func(context.Context) (index, error) {
	return func(context.Context) (index, error) {
		time.Sleep(took)
		return index{}, nil
	}
}

// answer waits for the snapshot that a cluster which asks now would be given.
func answer(t *testing.T, l *listing, took time.Duration) *snapshot {
	answered := make(chan *snapshot)
	query{listing: l, since: time.Now(), walk: taking(took)}.whenAnswered(t.Context(), func(s *snapshot) { answered <- s })
	return <-answered
}

func TestOnlyCostlyListingsInARowRest(t *testing.T) {
	for took, want := range map[time.Duration][]float64{
		100 * time.Millisecond: {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0},
		time.Second:            {0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 20},
		20 * time.Second:       {0, 0, 0, 0, 20, 30, 30, 30, 30, 30, 30, 30, 30, 30, 30},
	} {
		synctest.Test(t, func(t *testing.T) {
			var l listing
			rest := func() float64 {
				asked := time.Now()
				return answer(t, &l, took).began.Sub(asked).Seconds()
			}
			var rests []float64
			for range want {
				rests = append(rests, rest())
			}
			equal(t, want, rests)

			time.Sleep(time.Hour)
			equal(t, []float64{0, 0}, []float64{rest(), rest()})
		})
	}
}

func TestAClusterIsNotWokenForAListingThatBeganBeforeItAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l listing
		start := time.Now()
		_, err := query{listing: &l, since: start, walk: taking(3 * time.Second)}.read(t.Context())
		equal(t, true, errors.Is(err, errListing))
		equal(t, 3*time.Second, answer(t, &l, 3*time.Second).began.Sub(start))
	})
}

func TestAListingBetweenPassesCountsOnlyIfNothingWasSeenSince(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	for name, tc := range map[string]struct{ nodesGone, stacksSeen, want int64 }{
		"nothing since":    {nodesGone: 1, stacksSeen: 2, want: 20},
		"nodes were seen":  {nodesGone: 11, want: 30},
		"a stack was seen": {nodesGone: 1, stacksSeen: 11, want: 30},
	} {
		t.Run(name, func(t *testing.T) {
			p := &progress{nodesGone: at(tc.nodesGone), stacksSeen: at(tc.stacksSeen)}
			p.cleared.Store(&span{at(10), at(20)})
			p.sawStacks(false, at(30))
			equal(t, at(tc.want), p.stacksGone)
		})
	}
}
