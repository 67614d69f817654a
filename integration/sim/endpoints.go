package sim

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"
)

// Endpoints gives each caller of one service its own loopback address, so that
// the call log says who sent what without any help from the caller.
type Endpoints struct {
	// Handler serves one caller.
	Handler func(caller string) http.Handler
	TLS     bool

	mu      sync.Mutex
	servers map[string]*httptest.Server
}

// For returns the caller's server, which starts on first use.
func (e *Endpoints) For(caller string) *httptest.Server {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s, ok := e.servers[caller]; ok {
		return s
	}
	s := httptest.NewUnstartedServer(e.Handler(caller))
	s.Config.ErrorLog = log.New(io.Discard, "", 0) // killed callers leave broken handshakes
	if e.TLS {
		s.StartTLS()
	} else {
		s.Start()
	}
	if e.servers == nil {
		e.servers = map[string]*httptest.Server{}
	}
	e.servers[caller] = s
	return s
}

// Close stops every server, once its calls in flight have ended.
func (e *Endpoints) Close() {
	e.mu.Lock()
	servers := e.servers
	e.servers = nil
	e.mu.Unlock()
	for _, s := range servers {
		s.CloseClientConnections()
		s.Close()
	}
}
