package management

import (
	"context"
	"crypto/rand"
	"crypto/x509/pkix"
	"errors"
	"os"

	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certificates "k8s.io/client-go/kubernetes/typed/certificates/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/slipway/slipway/internal/model/enrolment"
)

// JoinConfig returns what a host needs to enrol. address is where hosts reach the management
// cluster, if not where Slipway does.
func (m Enrolment) JoinConfig(scope enrolment.Scope, token Token, address string) (joinConfig enrolment.JoinConfig, err error) {
	joinConfig = enrolment.JoinConfig{Scope: scope, Server: address, CA: m.config.CAData, Token: token.Value}
	if address == "" {
		joinConfig.Server, joinConfig.ServerName = m.config.Host, m.config.ServerName
	}
	if len(joinConfig.CA) == 0 && m.config.CAFile != "" {
		joinConfig.CA, err = os.ReadFile(m.config.CAFile)
	}
	return joinConfig, err
}

// BootstrapRESTConfig returns the connection of a host that has yet to enrol.
func BootstrapRESTConfig(i enrolment.JoinConfig) *rest.Config {
	return &rest.Config{Host: i.Server, BearerToken: i.Token, TLSClientConfig: rest.TLSClientConfig{CAData: i.CA, ServerName: i.ServerName}}
}

// RequestCertificate asks for an hour's certificate for a host that has no agent, and returns the request and its key.
func RequestCertificate(
	ctx context.Context, joinConfig enrolment.JoinConfig, name string,
) (*certificatesv1.CertificateSigningRequest, []byte, error) {
	key, _ := keyutil.MakeEllipticPrivateKeyPEM()
	signer, public, err := enrolment.ParseKey(key)
	if err != nil {
		return nil, nil, err
	}
	identity := enrolment.Identity{Namespace: joinConfig.Scope.Namespace, Name: name, ID: enrolment.IDFor(public)}
	text, err := cert.MakeCSR(signer, &pkix.Name{CommonName: identity.User()}, nil, nil)
	management, connectErr := certificates.NewForConfig(BootstrapRESTConfig(joinConfig))
	if err := errors.Join(err, connectErr); err != nil {
		return nil, nil, err
	}
	request, err := management.CertificateSigningRequests().Create(ctx, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{
			Name: identity.ObjectName(), Annotations: map[string]string{
				enrolment.MachineIDAnnotation: rand.Text(), enrolment.LabelsAnnotation: joinConfig.Labels,
			},
		},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request: text, SignerName: joinConfig.Signer(),
			Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth}, ExpirationSeconds: new(int32(3600)),
		},
	}, metav1.CreateOptions{})
	return request, key, err
}
