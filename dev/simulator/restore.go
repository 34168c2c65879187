package simulator

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"io"
	"net/http"

	"filippo.io/age"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/dev/pki"
	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// startControlPlane plays kubeadm init on a host once that has its bootstrap data, and over its snapshot if the data asks for that.
func (s simulator) startControlPlane(ctx context.Context, h *hosts.SlipwayHost, report *hosts.AgentReport) error {
	secret, err := s.hostSecret(ctx, h)
	if data := secret[enrolment.BootstrapKey]; len(data) == 0 {
		report.State = hosts.AgentInstalled
		return err
	} else if bytes.Contains(data, []byte(enrolment.RestoreMarker)) {
		err = s.loadSnapshot(ctx, h)
	}
	if err != nil {
		return err
	}
	s.standIn(h).Join(h.Name, h.Spec.Claim.ProviderID, h.Spec.Claim.Version)
	return s.startPods(ctx, h)
}

func (s simulator) startPods(ctx context.Context, h *hosts.SlipwayHost) error {
	var ca corev1.Secret
	if err := s.live.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: h.Spec.ClusterName + "-etcd"}, &ca); err != nil {
		return err
	}
	// Cluster API also reads the expiry of the API server's certificate by a port-forward, and knows that by its name.
	authority := pki.Pair{Cert: ca.Data[corev1.TLSCertKey], Key: ca.Data[corev1.TLSPrivateKeyKey]}
	pair, issueErr := authority.Issue(pki.Request{Name: "kube-apiserver", Hosts: []string{"localhost", "etcd-" + h.Name}})
	certificate, err := pair.TLS()
	clients := x509.NewCertPool()
	clients.AppendCertsFromPEM(authority.Cert)
	s.standIn(h).Init(h.Name, h.Spec.Claim.Version, &tls.Config{
		Certificates: []tls.Certificate{certificate}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert,
	})
	return errors.Join(issueErr, err)
}

func (s simulator) hostSecret(ctx context.Context, h *hosts.SlipwayHost) (map[string][]byte, error) {
	var secret corev1.Secret
	err := s.live.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: enrolment.Identity{ID: h.Spec.EnrolmentID}.ObjectName()}, &secret)
	return secret.Data, err
}

// fetchSnapshot downloads and decrypts the one that a host is to hold. A simulated host has no disk, so it does that for each use.
func (s simulator) fetchSnapshot(ctx context.Context, h *hosts.SlipwayHost) ([]byte, error) {
	if h.Spec.Restore == nil {
		return nil, errors.New("the host does not have the snapshot")
	}
	secret, secretErr := s.hostSecret(ctx, h)
	key, keyErr := hex.DecodeString(string(secret[h.Spec.Restore.ID]))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, h.Spec.Restore.URL, nil)
	if err := errors.Join(secretErr, keyErr, err); err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+enrolment.SnapshotToken(secret[h.Spec.Restore.ID]))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	plain, err := age.Decrypt(response.Body, age.NewInjectedFileKeyIdentity(key))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(plain)
}

func (s simulator) loadSnapshot(ctx context.Context, h *hosts.SlipwayHost) error {
	snapshot, err := s.fetchSnapshot(ctx, h)
	if err != nil {
		return err
	}
	return s.standIn(h).Load(snapshot)
}
