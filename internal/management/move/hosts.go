package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/enrolment"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/platform/redact"
)

// signingTime is how long the target gets to sign a request that has been approved.
const signingTime = 20 * time.Second

// PrepareHosts gives each host that connects directly, and that answers, a certificate for the target. It fails for one that
// cannot reach the target. The gateway's hosts need nothing, since the gateway goes by the record.
func (m Move) PrepareHosts(ctx context.Context) (contract.WaitStatus, error) {
	all, err := m.From.Hosts.List(ctx, m.Ref)
	direct := slices.DeleteFunc(all, func(h hosts.SlipwayHost) bool { return h.Status.Silent || !isDirect(h) })
	if err != nil || len(direct) == 0 {
		return contract.WaitStatus{Done: err == nil}, err
	}
	server, err := m.To.Enrolment.Server(ctx)
	if err := cmp.Or(err, m.Fence(ctx)); err != nil {
		return contract.WaitStatus{}, err
	}
	left := slices.DeleteFunc(slices.Clone(direct), func(h hosts.SlipwayHost) bool {
		return h.Status.Agent.Move.ID == m.Move && h.Status.Agent.Move.Outcome == hosts.Pass
	})
	if len(left) == 0 {
		return done, nil
	}
	err = each(left, func(h hosts.SlipwayHost) error { return m.prepareHost(ctx, h, server) })
	return waiting("%d of %d hosts are ready; %s has yet to answer", len(direct)-len(left), len(direct), left[0].Name), ignoreConflict(err)
}

func isDirect(h hosts.SlipwayHost) bool {
	report := h.Status.Agent
	return !report.Gateway && (report.Version != "" || !h.Spec.Settings.Gateway && h.Spec.Pool == nil)
}

func (m Move) prepareHost(ctx context.Context, h hosts.SlipwayHost, server hosts.Server) error {
	report, changed := h.Status.Agent, h.DeepCopy()
	switch told := h.Spec.Move != nil && h.Spec.Move.ID == m.Move; {
	case report.Version != "" && !slices.Contains(report.Features, hosts.MoveFeature):
		return failure.New(failure.HostFailed, "the agent of %s is too old to follow a move; %s", h.Name, enrolment.UpdateAgentHint(h))
	case !told:
		changed.Spec.Move = &hosts.Move{ID: m.Move, Server: server}
	case report.Move.ID != m.Move || h.Spec.Move.Certificate != "":
		return nil
	case report.Move.Outcome == hosts.Fail:
		return failure.New(failure.HostFailed,
			"on %s, %s. If hosts reach %s at another address, run slipway management add %[3]s --hosts-url URL",
			h.Name, redact.Text(report.Move.Message), m.To.Name)
	default:
		certificate, err := m.To.sign(ctx, h)
		if changed.Spec.Move.Certificate = string(certificate); err != nil {
			return err
		}
	}
	return m.From.Kube.Patch(ctx, changed, client.MergeFromWithOptions(&h, client.MergeFromWithOptimisticLock{}))
}

// sign has the management cluster sign a host's request, if that asks for the host's own name and nothing more.
func (s *Side) sign(ctx context.Context, h hosts.SlipwayHost) ([]byte, error) {
	id := enrolment.IdentityOf(h)
	request := &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{GenerateName: id.ObjectName() + "-"},
		Spec:       enrolment.RequestSpec([]byte(h.Status.Agent.Move.Request), certificatesv1.KubeAPIServerClientSignerName),
	}
	if asked, _, err := enrolment.InspectRequest(request.Spec); err != nil || asked != id {
		return nil, failure.New(failure.HostFailed, "%s has asked for a certificate that is not its own: %v", h.Name,
			cmp.Or(err, errors.New("it has another name")))
	}
	if err := s.Kube.Create(ctx, request); err != nil {
		return nil, err
	}
	// Kubernetes removes the request within an hour, if this fails.
	defer func() { _ = s.Kube.Delete(ctx, request) }()
	request.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{
		{Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "SlipwayMove"},
	}
	if err := s.Kube.SubResource("approval").Update(ctx, request); err != nil {
		return nil, err
	}
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, signingTime, false, func(ctx context.Context) (bool, error) {
		err := s.Kube.Get(ctx, client.ObjectKeyFromObject(request), request)
		return len(request.Status.Certificate) > 0, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		// A signer that is only late, as after a restart of its API server, cannot be told from none.
		return nil, fmt.Errorf("the management cluster %s has not signed the certificate of %s; "+
			"if it signs none, cancel the move, and first give the cluster connection: gateway", s.Name, h.Name)
	}
	return request.Status.Certificate, err
}

// Arrival looks for Cluster API, and each host that answers, to have reported at the target. It also returns what to know of the
// hosts that are off.
func Arrival(v management.Snapshot) (status contract.WaitStatus, warnings []string) {
	status = done
	if c := v.Cluster; c != nil && !ptr.Deref(c.Spec.Paused, false) &&
		meta.IsStatusConditionTrue(c.Status.Conditions, clusterv1.PausedCondition) {
		status = waiting("Cluster API to take the cluster up")
	}
	for _, h := range v.Hosts {
		switch _, knowsGateway := enrolment.ServersIn(h.Annotations); {
		case h.Status.Agent.ObservedGeneration > 0:
		case !h.Status.Silent:
			status = waiting("%s to report", h.Name)
		case isDirect(h) && knowsGateway:
			warnings = append(warnings, h.Name+" does not answer. When it is back, it finds its cluster through the gateway. "+
				"If it cannot, run on it the line from: "+enrolment.ScopeOfHost(h).JoinHint())
		case isDirect(h):
			warnings = append(warnings, h.Name+" does not answer. When it is back, run on it the line from: "+
				enrolment.ScopeOfHost(h).JoinHint())
		}
	}
	return status, warnings[:min(len(warnings), 10)]
}
