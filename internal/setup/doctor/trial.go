package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/backend"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/ownership"
	"github.com/slipway/slipway/internal/operation/registry"
)

// A trial enrols a host that does not exist, in a namespace of its own. Its methods are the stages.
type trial struct {
	*backend.Backend
	mgmt       *registry.Connection
	ref        ownership.Ref
	begun      bool
	joinConfig enrolment.JoinConfig
	withToken  *kubernetes.Clientset
	request    *certificatesv1.CertificateSigningRequest
	key        []byte
}

func newTrial(b *backend.Backend, m *registry.Connection) *trial {
	return &trial{Backend: b, mgmt: m, ref: ownership.Ref{Name: "doctor", ID: ownership.NewID()}}
}

func (t *trial) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: t.ref.Namespace(), Name: t.ref.Name}
}

// retry tries until it succeeds or ctx ends, and returns the last reason.
func retry(ctx context.Context, try func(context.Context) error) error {
	last := context.DeadlineExceeded
	if wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		if err := try(ctx); ctx.Err() == nil {
			last = err
		}
		return last == nil, nil
	}) == nil {
		return nil
	}
	return last
}

func (t *trial) token(ctx context.Context) error {
	return t.useToken(ctx, t.mgmt.Enrolment.JoinConfig)
}

// useToken issues one, and has the server of a join config take it.
func (t *trial) useToken(
	ctx context.Context, joinConfig func(context.Context, enrolment.Scope, management.Token) (enrolment.JoinConfig, error),
) error {
	m := t.mgmt
	t.begun = true
	if err := errors.Join(m.Namespaces.Ensure(ctx, t.ref, ""),
		m.Kube.Create(ctx, &hosts.SlipwayHostPolicy{ObjectMeta: t.meta()})); err != nil {
		return err
	}
	if _, err := m.Enrolment.IssueToken(ctx, t.ref,
		management.TokenRequest{Role: hosts.DefaultRole, Expires: time.Now().Add(5 * time.Minute)}); err != nil {
		return err
	}
	tokens, err := m.Enrolment.Tokens(ctx, t.ref)
	if err != nil {
		return err
	}
	t.joinConfig, err = joinConfig(ctx, t.ref.Scope(hosts.DefaultRole), tokens[hosts.DefaultRole])
	if err != nil {
		return err
	}
	if t.withToken, err = kubernetes.NewForConfig(management.BootstrapRESTConfig(t.joinConfig)); err != nil {
		return err
	}
	return retry(ctx, func(ctx context.Context) error {
		return t.withToken.RESTClient().Get().AbsPath("/apis").Do(ctx).Error()
	})
}

// rights makes sure that a token cannot make itself a node of the management cluster.
func (t *trial) rights(ctx context.Context) error {
	review, err := t.withToken.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "create", Group: certificatesv1.GroupName, Resource: "certificatesigningrequests", Subresource: "nodeclient",
		}},
	}, metav1.CreateOptions{})
	if err == nil && review.Status.Allowed {
		return fmt.Errorf("a host's token could join the management cluster itself: %s", review.Status.Reason)
	}
	return err
}

func (t *trial) refresh(ctx context.Context) error {
	latest, err := t.withToken.CertificatesV1().CertificateSigningRequests().Get(ctx, t.request.Name, metav1.GetOptions{})
	if err == nil {
		t.request = latest
	}
	return err
}

func (t *trial) approval(ctx context.Context) (err error) {
	if t.request, t.key, err = management.RequestCertificate(ctx, t.joinConfig, t.ref.Name); err != nil {
		return err
	}
	return retry(ctx, func(ctx context.Context) error {
		if err := t.refresh(ctx); err != nil || len(t.request.Status.Conditions) == 0 {
			return errors.Join(err, errors.New("nothing has approved a host's certificate request"))
		}
		if decision := t.request.Status.Conditions[0]; decision.Type != certificatesv1.CertificateApproved {
			return errors.New("a host's certificate request was refused: " + decision.Message)
		}
		return nil
	})
}

func (t *trial) certificate(ctx context.Context) error {
	return retry(ctx, func(ctx context.Context) error {
		if err := t.refresh(ctx); err != nil || len(t.request.Status.Certificate) == 0 {
			return errors.Join(err, errors.New("an approved request has not been signed"))
		}
		config := rest.AnonymousClientConfig(management.BootstrapRESTConfig(t.joinConfig))
		config.CertData, config.KeyData = t.request.Status.Certificate, t.key
		host, err := management.Connect(config, management.Settings{})
		if err != nil {
			return err
		}
		return host.Kube.Get(ctx, client.ObjectKey{Namespace: t.ref.Namespace(), Name: t.ref.Name}, &hosts.SlipwayHost{})
	})
}

// remove reports that the host has left, so that the provider leaves no tombstone for it.
func (t *trial) remove(ctx context.Context) {
	if !t.begun {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	left := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"status": {"agent": {"state": %q}}}`, hosts.AgentLeft))
	_ = t.mgmt.Enrolment.Stop(ctx, t.ref)
	_ = t.mgmt.Kube.Status().Patch(ctx, &hosts.SlipwayHost{ObjectMeta: t.meta()}, left)
	_, _ = t.mgmt.Namespaces.Delete(ctx, t.ref)
}
