package harness

import (
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// Service does on loopback what kube-proxy and the kubelet do for a Service: it spreads
// connections over the replicas that are ready, and drops them if there is none.
type Service struct {
	listener net.Listener

	mu        sync.Mutex
	endpoints []string
	turn      int
}

func (c *Cluster) startService() (*Service, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Service{listener: listener}
	go func() {
		<-c.stopping
		listener.Close()
	}()
	go func() {
		for {
			incoming, err := listener.Accept()
			if err != nil {
				return
			}
			go s.forward(incoming)
		}
	}()
	return s, nil
}

// URL is where the API server finds the webhook.
func (s *Service) URL() string { return "https://" + s.listener.Addr().String() }

func (s *Service) forward(incoming net.Conn) {
	defer incoming.Close()
	s.mu.Lock()
	s.turn++
	endpoints, turn := slices.Clone(s.endpoints), s.turn
	s.mu.Unlock()
	if len(endpoints) == 0 {
		return
	}
	outgoing, err := net.Dial("tcp", endpoints[turn%len(endpoints)])
	if err != nil {
		return
	}
	go func() {
		defer outgoing.Close()
		_, _ = io.Copy(outgoing, incoming) // either side may hang up
	}()
	_, _ = io.Copy(incoming, outgoing)
}

// admit makes an address an endpoint from when its probe passes until its process ends.
func (s *Service) admit(address, probe string, ended <-chan struct{}) {
	for !passes(probe) {
		select {
		case <-ended:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
	s.add(address)
	<-ended
	s.remove(address)
}

func passes(probe string) bool {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get(probe)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func (s *Service) remove(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = slices.DeleteFunc(s.endpoints, func(endpoint string) bool { return endpoint == address })
}

func (s *Service) has(address string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.endpoints, address) {
		return errors.New("the webhook is not an endpoint of its Service")
	}
	return nil
}

// Front returns a Service with one endpoint that is always ready.
func (c *Cluster) Front(address string) (*Service, error) {
	s, err := c.startService()
	if err == nil {
		s.add(address)
	}
	return s, err
}

func (s *Service) add(address string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = append(s.endpoints, address)
}
