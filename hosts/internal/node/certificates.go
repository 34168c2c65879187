package node

import (
	"context"
	"crypto/x509"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/util/cert"

	"github.com/slipway/slipway/internal/model/window"
)

const (
	servingCertificate = pkiDir + "apiserver.crt"
	// renewingFile exists from the start of a renewal until the control plane has been restarted.
	renewingFile = StateDir + "/renewing"
	// renewalWindow is shorter than the one in which Cluster API replaces the machine where it can.
	renewalWindow = 30 * 24 * time.Hour
	// urgentWindow is the one in which a renewal no longer waits for the maintenance window. Health reports it from then on.
	urgentWindow = 14 * 24 * time.Hour
)

// Due reports whether a certificate is in the last third of its life, and within window of its end.
func Due(c *x509.Certificate, now time.Time, window time.Duration) bool {
	return c.NotAfter.Sub(now) < min(window, c.NotAfter.Sub(c.NotBefore)/3)
}

func (n Node) renews(c *x509.Certificate, now time.Time) bool {
	return Due(c, now, urgentWindow) || Due(c, now, renewalWindow) && window.Of(n.Settings.MaintenanceWindow, n.Settings.TimeZone).Open(now)
}

// RenewCertificates renews a control plane's certificates in place if they are due, and reports
// whether it did.
func (n Node) RenewCertificates(ctx context.Context) (bool, error) {
	if !exists(servingCertificate) {
		return false, nil
	}
	serving, err := cert.CertsFromFile(servingCertificate)
	if err != nil || !n.renews(serving[0], time.Now()) && !exists(renewingFile) {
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
