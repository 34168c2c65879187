// Package pki issues the certificates of the development stack.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// A Pair is a certificate and its key, in PEM.
type Pair struct{ Cert, Key []byte }

// A Request says whom a certificate is for. It can serve its hosts, and act as a client.
type Request struct {
	Name   string
	Groups []string
	Hosts  []string
	// NotBefore and NotAfter default to an hour ago and ten years on.
	NotBefore, NotAfter time.Time
}

// NewAuthority makes a self-signed certificate authority.
func NewAuthority(r Request) (Pair, error) {
	template := r.template()
	template.IsCA, template.BasicConstraintsValid = true, true
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageCertSign|x509.KeyUsageDigitalSignature, nil
	return sign(template, nil)
}

// Issue signs a new certificate with the pair as its authority.
func (p Pair) Issue(r Request) (Pair, error) {
	signer, err := p.TLS()
	if err != nil {
		return Pair{}, err
	}
	return sign(r.template(), &signer)
}

// TLS parses the pair.
func (p Pair) TLS() (tls.Certificate, error) { return tls.X509KeyPair(p.Cert, p.Key) }

// Save writes the pair to base.crt and base.key.
func (p Pair) Save(base string) error {
	if err := os.MkdirAll(filepath.Dir(base), 0o700); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(base+".crt", p.Cert, 0o600), os.WriteFile(base+".key", p.Key, 0o600))
}

// Load reads what Save wrote.
func Load(base string) (Pair, error) {
	cert, err := os.ReadFile(base + ".crt")
	if err != nil {
		return Pair{}, err
	}
	key, err := os.ReadFile(base + ".key")
	return Pair{cert, key}, err
}

func (r Request) template() *x509.Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: r.Name, Organization: r.Groups},
		NotBefore:   r.NotBefore,
		NotAfter:    r.NotAfter,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if r.NotBefore.IsZero() {
		template.NotBefore = time.Now().Add(-time.Hour)
	}
	if r.NotAfter.IsZero() {
		template.NotAfter = time.Now().AddDate(10, 0, 0)
	}
	for _, host := range r.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

func sign(template *x509.Certificate, signer *tls.Certificate) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), keyPEM}, err
}
