// Package certificate keeps the webhook's self-signed certificates in a Secret that all replicas share.
//
// The API server trusts every certificate in the Secret. A new one is added halfway through the newest
// one's life, and is served only once it has had time to be trusted, so no request meets an unknown one.
package certificate

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/giantswarm/microerror"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"

	"github.com/holdfast-operator/holdfast/pkg/project"
)

// backdating allows for an API server whose clock is behind.
const backdating = time.Hour

// Config names the Secret, and what its certificates are for.
type Config struct {
	Secrets         corev1client.SecretsGetter
	Namespace, Name string
	// Host is the name or the address by which the API server calls the webhook.
	Host     string
	Lifetime time.Duration
	Clock    clock.PassiveClock
}

// Keeper has the Secret's certificates in memory, so that serving does not depend on the Secret.
type Keeper struct {
	Config
	pairs atomic.Pointer[[]pair]
}

// pair is a certificate with its key.
type pair struct {
	*tls.Certificate
	encoded []byte
}

func (p pair) issued() time.Time { return p.Leaf.NotBefore.Add(backdating) }

// New returns a Keeper that has no certificate before the first Sync.
func New(config Config) *Keeper {
	k := &Keeper{Config: config}
	k.pairs.Store(new([]pair))
	return k
}

// SyncInterval lets every replica see a new certificate several times over before any serves it.
func (k *Keeper) SyncInterval() time.Duration { return min(k.Lifetime/32, time.Minute) }

// Sync reads the Secret, drops what has expired, and adds a certificate if one is due. Any replica may
// do so. If the Secret was deleted or emptied, it gets back the certificates that are being served.
func (k *Keeper) Sync(ctx context.Context) error {
	secrets := k.Secrets.Secrets(k.Namespace)
	return microerror.Mask(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		secret, err := secrets.Get(ctx, k.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			// Unlike a create, an apply can be granted for one name.
			secret, err = secrets.Apply(ctx, applycorev1.Secret(k.Name, k.Namespace), metav1.ApplyOptions{FieldManager: project.Name})
		}
		if err != nil {
			return err
		}
		pairs, err := k.renew(secret.Data)
		if err != nil {
			return err
		}
		data := map[string][]byte{}
		for _, p := range pairs {
			data[fmt.Sprintf("%x.pem", p.Leaf.SerialNumber)] = p.encoded
		}
		if !maps.EqualFunc(data, secret.Data, slices.Equal) {
			secret.Data = data
			if _, err := secrets.Update(ctx, secret, metav1.UpdateOptions{FieldManager: project.Name}); err != nil {
				return err
			}
		}
		k.pairs.Store(&pairs)
		return nil
	}))
}

// renew returns the pairs that the Secret should have, oldest first.
func (k *Keeper) renew(stored map[string][]byte) (pairs []pair, err error) {
	now := k.Clock.Now()
	isUseless := func(p pair) bool { return !now.Before(p.Leaf.NotAfter) || p.Leaf.VerifyHostname(k.Host) != nil }
	for _, encoded := range stored {
		if p, err := decode(encoded); err == nil && !isUseless(p) {
			pairs = append(pairs, p)
		}
	}
	if len(pairs) == 0 {
		pairs = slices.DeleteFunc(slices.Clone(*k.pairs.Load()), isUseless)
	}
	slices.SortFunc(pairs, func(a, b pair) int { return a.issued().Compare(b.issued()) })
	if last := len(pairs) - 1; last >= 0 && now.Sub(pairs[last].issued()) < min(k.Lifetime, pairs[last].Leaf.NotAfter.Sub(pairs[last].issued()))/2 {
		return pairs, nil
	}
	issued, err := k.issue(now)
	return append(pairs, issued), microerror.Mask(err)
}

func decode(encoded []byte) (pair, error) {
	parsed, err := tls.X509KeyPair(encoded, encoded)
	return pair{&parsed, encoded}, err
}

func (k *Keeper) issue(now time.Time) (pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pair{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: project.Name}, NotBefore: now.Add(-backdating), NotAfter: now.Add(k.Lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(k.Host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{k.Host}
	}
	signed, signErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	encodedKey, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	if err := errors.Join(signErr, keyErr); err != nil {
		return pair{}, err
	}
	return decode(append(encodeCertificate(signed), encodedKey...))
}

func encodeCertificate(signed []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
}

// Bundle is what the API server must trust. It is empty before the first Sync.
func (k *Keeper) Bundle() (bundle []byte) {
	for _, p := range *k.pairs.Load() {
		bundle = append(bundle, encodeCertificate(p.Leaf.Raw)...)
	}
	return bundle
}

// Serving fits tls.Config.GetCertificate.
func (k *Keeper) Serving(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	now := k.Clock.Now()
	var chosen *tls.Certificate
	for _, p := range *k.pairs.Load() {
		if now.Before(p.Leaf.NotAfter) && (chosen == nil || now.Sub(p.issued()) > min(k.Lifetime, chosen.Leaf.NotAfter.Sub(p.issued())*2)/4) {
			chosen = p.Certificate
		}
	}
	if chosen == nil {
		return nil, fmt.Errorf("the webhook has no certificate from Secret %s/%s yet", k.Namespace, k.Name)
	}
	return chosen, nil
}
