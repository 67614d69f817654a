package faults

import (
	"context"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// watches are the streams that feed one operator's caches, from every API server.
type watches struct {
	mu   sync.Mutex
	open map[*stream]bool
	// expired are the dropped watches, which cannot go on from where they were.
	expired map[string]bool

	// While resumed is open, nothing is sent on the watches of the stalled resource, or on any if that is empty.
	resumed chan struct{}
	stalled string
}

func newWatches() *watches {
	return &watches{open: map[*stream]bool{}, expired: map[string]bool{}}
}

type stream struct {
	http.ResponseWriter
	all           *watches
	key, resource string
	ended         <-chan struct{}
	end           func()
}

func (ws *watches) serve(w http.ResponseWriter, r *http.Request, resource string, forward http.Handler) {
	ctx, end := context.WithCancel(r.Context())
	defer end()
	query := r.URL.Query()
	key := r.Host + r.URL.Path + query.Get("labelSelector") + query.Get("fieldSelector")
	s := &stream{ResponseWriter: w, all: ws, key: key, resource: resource, ended: ctx.Done(), end: end}

	ws.mu.Lock()
	tooOld := ws.expired[key] && !query.Has("sendInitialEvents")
	delete(ws.expired, key)
	ws.open[s] = true
	ws.mu.Unlock()
	defer func() {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		delete(ws.open, s)
	}()

	if tooOld {
		refuse(w, apierrors.NewResourceExpired("too old resource version"))
		return
	}
	forward.ServeHTTP(s, r.WithContext(ctx))
}

func (s *stream) Write(event []byte) (int, error) {
	s.all.mu.Lock()
	resumed, stalled := s.all.resumed, s.all.stalled
	s.all.mu.Unlock()
	if resumed != nil && (stalled == "" || stalled == s.resource) {
		select {
		case <-resumed:
		case <-s.ended:
			return 0, context.Canceled
		}
	}
	return s.ResponseWriter.Write(event)
}

func (s *stream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// stall holds back the events of one resource, or of all. None is lost.
func (ws *watches) stall(resource string) (resume func()) {
	resumed := make(chan struct{})
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.resumed, ws.stalled = resumed, resource
	return sync.OnceFunc(func() { close(resumed) })
}

// drop breaks every watch. The events that follow are lost, so each cache must list again.
func (ws *watches) drop() {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for s := range ws.open {
		ws.expired[s.key] = true
		s.end()
	}
}
