package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/slipway/slipway/hosts/internal/node"
	"github.com/slipway/slipway/internal/model/enrolment"
)

const signingTimeout = 2 * time.Minute

// A requestKind says who is to sign a certificate request, and which labels the host wants in a pool.
type requestKind struct{ signer, labels string }

var directRequest = requestKind{signer: certificatesv1.KubeAPIServerClientSignerName}

// requestCertificate has the management cluster sign the state's key for its identity. It polls,
// where client-go's certificate manager would watch, because the right to watch certificate
// requests would show a host those of every other. The gateway's signer gives only an approval.
func (c *connection) requestCertificate(ctx context.Context, s state, kind requestKind) ([]byte, error) {
	const resource = "certificatesigningrequests"
	pem, err := enrolment.NewRequest(s.Identity, s.Key)
	if err != nil {
		return nil, err
	}
	request := &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: s.Identity.ObjectName() + "-",
			Annotations:  map[string]string{enrolment.MachineIDAnnotation: s.MachineID, enrolment.LabelsAnnotation: kind.labels},
		},
		Spec: enrolment.RequestSpec(pem, kind.signer),
	}
	if err := c.certificates.Post().Resource(resource).Body(request).Timeout(requestTimeout).Do(ctx).Into(request); err != nil {
		return nil, fmt.Errorf("ask for a certificate: %w", err)
	}

	waitingFor := "slipway-provider has not approved it; is it running?"
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, signingTimeout, false, func(ctx context.Context) (bool, error) {
		if err := c.certificates.Get().Resource(resource).Name(request.Name).Do(ctx).Into(request); err != nil {
			return false, nil //nolint:nilerr // the management cluster may be restarting
		}
		for _, condition := range request.Status.Conditions {
			if condition.Type != certificatesv1.CertificateApproved {
				return false, errors.New("refused: " + condition.Message)
			}
			waitingFor = "it is approved, but the management cluster does not sign client certificates"
		}
		return len(request.Status.Certificate) > 0 || kind.signer == enrolment.GatewaySigner && len(request.Status.Conditions) > 0, nil
	})
	if wait.Interrupted(err) {
		return nil, fmt.Errorf("no certificate for the request %s: %s", request.Name, waitingFor)
	}
	return request.Status.Certificate, err
}

// needsCertificate reports whether the host has none, or one that is in the last third of its life.
func (s state) needsCertificate() bool {
	current, err := cert.ParseCertsPEM(s.Certificate)
	return err != nil || node.Due(current[0], time.Now(), enrolment.CertificateLifetime)
}

// rotateCertificate replaces the key and the certificate of a host that connects directly.
func (a *agent) rotateCertificate(ctx context.Context) (err error) {
	if a.state.Server.isGateway() || a.state.Move.ID != "" || !a.state.needsCertificate() {
		return nil
	}
	next := a.state
	if next.Key, err = keyutil.MakeEllipticPrivateKeyPEM(); err != nil {
		return err
	}
	if next.Certificate, err = a.connection.Load().requestCertificate(ctx, next, directRequest); err != nil {
		return fmt.Errorf("rotate the host's certificate: %w", err)
	}
	renewed, err := connect(a.lifetime, next, "")
	if err != nil {
		return err
	}
	if err := a.switchTo(next, renewed); err != nil {
		return err
	}
	a.log.Printf("rotated the host's certificate")
	return nil
}
