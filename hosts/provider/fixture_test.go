package main

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/dev/stack"
	"github.com/slipway/slipway/dev/stacktest"
	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/ownership"
)

// The provider runs as its binary, with its shipped rights, against a real API server and Cluster
// API's real controllers, and with no Temporal. The tests play the agents.
var fixture = stacktest.Fixture{Name: "provider", Start: func(ctx context.Context, s *stack.Stack) error {
	if err := errors.Join(stacktest.Build(ctx), s.StartManagement(ctx)); err != nil {
		return err
	}
	return s.Start(ctx, "provider")
}}

func TestMain(m *testing.M) { fixture.Main(m) }

const timeout = time.Minute

// A site is one cluster's namespace, open for enrolment.
type site struct {
	ownership.Ref

	t      *testing.T
	admin  *management.Client
	config *rest.Config
}

func newSite(t *testing.T) site {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", fixture.Stack(t).Kubeconfig("admin"))
	require.NoError(t, err)
	s := site{Ref: ownership.Ref{Name: "site", ID: ownership.NewID()}, t: t, config: config}
	s.admin, err = management.Connect(config, management.Settings{Namespace: "slipway-system"})
	require.NoError(t, err)
	require.NoError(t, s.admin.Namespaces.Ensure(t.Context(), s.Ref, "default"))
	require.NoError(t, s.admin.Kube.Create(t.Context(), &hosts.SlipwayHostPolicy{ObjectMeta: s.meta(s.Name)}))
	return s
}

func (s site) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace(), Name: name}
}

func (s site) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: s.Namespace(), Name: name}
}

func (s site) as(change func(*rest.Config)) client.Client {
	config := rest.AnonymousClientConfig(s.config)
	change(config)
	caller, err := management.Connect(config, management.Settings{})
	require.NoError(s.t, err)
	return caller.Kube
}

// token returns a client with the role's bootstrap token.
func (s site) token(role string) client.Client {
	_, err := s.admin.Enrolment.IssueToken(s.t.Context(), s.Ref, management.TokenRequest{
		Role: role, Expires: time.Now().Add(time.Hour), Keep: true,
	})
	require.NoError(s.t, err)
	tokens, err := s.admin.Enrolment.Tokens(s.t.Context(), s.Ref)
	require.NoError(s.t, err)
	caller := s.as(func(c *rest.Config) { c.BearerToken = tokens[role].Value })
	stacktest.Eventually(s.t, timeout, func(t require.TestingT) {
		require.NoError(t, caller.Create(s.t.Context(), &authenticationv1.SelfSubjectReview{}))
	})
	return caller
}

// An application is a certificate request that a test can bend before it is sent.
type application struct {
	id      enrolment.Identity
	key     *ecdsa.PrivateKey
	request x509.CertificateRequest
	object  certificatesv1.CertificateSigningRequest
}

func (s site) application(name string) *application {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(s.t, err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	require.NoError(s.t, err)
	a := &application{key: key, id: enrolment.Identity{Namespace: s.Namespace(), Name: name, ID: enrolment.IDFor(public)}}
	a.request.Subject = pkix.Name{CommonName: a.id.User()}
	a.object.GenerateName, a.object.Annotations = "test-", map[string]string{enrolment.MachineIDAnnotation: rand.Text()}
	a.object.Spec = certificatesv1.CertificateSigningRequestSpec{
		SignerName: certificatesv1.KubeAPIServerClientSignerName, ExpirationSeconds: new(int32(3600)),
		Usages: []certificatesv1.KeyUsage{certificatesv1.UsageClientAuth},
	}
	return a
}

// submit returns a client with the certificate, or else why there is none.
func (s site) submit(caller client.Client, a *application) (client.Client, error) {
	der, err := x509.CreateCertificateRequest(rand.Reader, &a.request, a.key)
	require.NoError(s.t, err)
	csr := a.object.DeepCopy()
	csr.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	if err := caller.Create(s.t.Context(), csr); err != nil {
		return nil, err
	}
	stacktest.Eventually(s.t, timeout, func(t require.TestingT) {
		require.NoError(t, caller.Get(s.t.Context(), client.ObjectKeyFromObject(csr), csr))
		require.True(t, len(csr.Status.Certificate) > 0 ||
			len(csr.Status.Conditions) > 0 && csr.Status.Conditions[0].Type == certificatesv1.CertificateDenied)
	})
	if len(csr.Status.Certificate) == 0 {
		return nil, errors.New(csr.Status.Conditions[0].Message)
	}
	key, err := keyutil.MarshalPrivateKeyToPEM(a.key)
	require.NoError(s.t, err)
	return s.as(func(c *rest.Config) { c.CertData, c.KeyData = csr.Status.Certificate, key }), nil
}

// An agent is an enrolled host's client.
type agent struct {
	client.Client

	site site
	id   enrolment.Identity
}

func (s site) enrol(name, role string) agent {
	a := s.application(name)
	caller, err := s.submit(s.token(role), a)
	require.NoError(s.t, err)
	enrolled := agent{Client: caller, site: s, id: a.id}
	stacktest.Eventually(s.t, timeout, func(t require.TestingT) {
		require.NoError(t, caller.Get(s.t.Context(), s.key(a.id.ObjectName()), &coordinationv1.Lease{}))
		require.NotEmpty(t, enrolled.host().Spec.SecretVersion)
	})
	enrolled.heardAt(time.Now().Add(time.Hour))
	enrolled.report(hosts.AgentClean)
	return enrolled
}

func (a agent) host() *hosts.SlipwayHost {
	var h hosts.SlipwayHost
	_ = a.site.admin.Kube.Get(a.site.t.Context(), a.site.key(a.id.Name), &h)
	return &h
}

// heardAt renews the Lease. A time to come keeps the host alive for the whole test.
func (a agent) heardAt(moment time.Time) {
	var lease coordinationv1.Lease
	require.NoError(a.site.t, a.Get(a.site.t.Context(), a.site.key(a.id.ObjectName()), &lease))
	lease.Spec.RenewTime = new(metav1.NewMicroTime(moment))
	require.NoError(a.site.t, a.Update(a.site.t.Context(), &lease))
}

func (a agent) report(state hosts.AgentState) {
	h := a.host()
	before := h.DeepCopy()
	h.Status.Agent = hosts.AgentReport{
		ObservedGeneration: h.Generation, State: state, Address: "127.0.0.1",
		Preflight: []hosts.CheckResult{{Name: "cpu", Outcome: hosts.Pass}},
	}
	if state != hosts.AgentClean && state != hosts.AgentLeft {
		h.Status.Agent.ClaimID = h.Spec.Claim.ID
	}
	require.NoError(a.site.t, a.Status().Patch(a.site.t.Context(), h, client.MergeFrom(before)))
}

func (a agent) await(phase hosts.HostPhase) {
	a.site.t.Helper()
	stacktest.Eventually(a.site.t, timeout, func(t require.TestingT) { require.Equal(t, phase, a.host().Status.Phase) })
}
