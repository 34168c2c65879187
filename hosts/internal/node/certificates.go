package node

import (
	"context"
	"crypto/x509"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/util/cert"
)

const (
	servingCertificate = pkiDir + "apiserver.crt"
	// renewingFile exists from the start of a renewal until the control plane has been restarted.
	renewingFile = StateDir + "/renewing"
	// renewalWindow is shorter than the one in which Cluster API replaces the machine where it can.
	renewalWindow = 30 * 24 * time.Hour
)

// Due reports whether a certificate is in the last third of its life, and within window of its end.
func Due(c *x509.Certificate, now time.Time, window time.Duration) bool {
	return c.NotAfter.Sub(now) < min(window, c.NotAfter.Sub(c.NotBefore)/3)
}

// RenewCertificates renews a control plane's certificates in place if they are due, and reports
// whether it did.
func (n Node) RenewCertificates(ctx context.Context) (bool, error) {
	if !exists(servingCertificate) {
		return false, nil
	}
	serving, err := cert.CertsFromFile(servingCertificate)
	if err != nil || !Due(serving[0], time.Now(), renewalWindow) && !exists(renewingFile) {
		return false, err
	}
	if err := CheckQuorum(ctx); err != nil && !exists(renewingFile) {
		return false, fmt.Errorf("the renewal of the control plane's certificates waits: %w", err)
	}
	if _, err := WriteFile(renewingFile, nil, 0o600); err != nil {
		return false, err
	}
	if err := n.run(ctx, "kubeadm", "certs", "renew", "all"); err != nil {
		return false, err
	}
	// The kubelet starts these pods again, and they read their certificates at start.
	if err := stopComponents(ctx, components); err != nil {
		return false, err
	}
	return true, os.Remove(renewingFile)
}
