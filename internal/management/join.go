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

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// ServerOf returns a management cluster as hosts reach it. address is where they do, if not where Slipway does.
func ServerOf(config *rest.Config, address string) (_ hosts.Server, err error) {
	server, ca := hosts.Server{URL: address}, config.CAData
	if address == "" {
		server.URL, server.Name = config.Host, config.ServerName
	}
	if len(ca) == 0 && config.CAFile != "" {
		ca, err = os.ReadFile(config.CAFile)
	}
	server.CA = string(ca)
	return server, err
}

// Server returns where hosts reach the management cluster directly.
func (m Enrolment) Server(ctx context.Context) (hosts.Server, error) { return m.server(ctx) }

// JoinConfig returns what a host needs to enrol directly.
func (m Enrolment) JoinConfig(ctx context.Context, scope enrolment.Scope, token Token) (enrolment.JoinConfig, error) {
	server, err := m.server(ctx)
	return enrolment.JoinConfig{Scope: scope, Server: server.URL, ServerName: server.Name, CA: []byte(server.CA), Token: token.Value}, err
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
