package simulator

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/management"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// HostPrefix begins the names of the hosts whose agents the simulator plays.
const HostPrefix = "sim-"

// Enrol asks for a host's certificate as an agent would, with a role's bootstrap kubeconfig. The
// real provider then makes the host.
func Enrol(ctx context.Context, bootstrapKubeconfig []byte, name string) error {
	joinConfig, err := enrolment.ParseKubeconfig(bootstrapKubeconfig)
	if err != nil {
		return err
	}
	_, _, err = management.RequestCertificate(ctx, joinConfig, name)
	return err
}

// reconcileHost reports what an agent would, had it done at once all that its spec asks.
func (s simulator) reconcileHost(ctx context.Context, h *hosts.SlipwayHost) error {
	if !strings.HasPrefix(h.Name, HostPrefix) || hosts.MoveOf(h) != "" {
		return nil
	}
	gateway := s.connect(h)
	if _, offline := h.Annotations[OfflineAnnotation]; offline {
		return nil
	}
	report := hosts.AgentReport{
		ObservedGeneration: h.Generation, State: hosts.AgentClean, Version: "simulated", Address: "127.0.0.1",
		Preflight: []hosts.CheckResult{{Name: "os", Outcome: hosts.Pass}},
		Features: []string{
			hosts.TrialFeature, hosts.TaskFeature, hosts.BalancerFeature, hosts.RestoreFeature, hosts.GatewayFeature, hosts.MoveFeature,
		},
		Gateway: gateway, KeyID: s.tunnels.keyID, Hardware: hosts.Hardware{Model: "Simulated", CPUs: 4, MemoryMiB: 8192, DiskGiB: 100},
	}
	if h.Spec.Trial != nil {
		report.Trial = try(*h.Spec.Trial)
	}
	if h.Spec.Move != nil {
		report.Move = s.prepareMove(h)
	}
	switch claim := h.Spec.Claim; {
	case h.Spec.Released:
		report.State = hosts.AgentLeft
	case h.Status.Agent.State == "":
		if err := s.holdLease(ctx, h); err != nil {
			return err
		}
	case claim != nil && !claim.Released:
		report.State, report.ClaimID = hosts.AgentJoined, claim.ID
		if err := s.runNode(ctx, h, &report); err != nil {
			return err
		}
	}
	var downloadErr error
	if wanted := h.Spec.Restore; wanted != nil {
		if h.Status.Agent.Restore.ID != wanted.ID {
			_, downloadErr = s.fetchSnapshot(ctx, h)
		}
		if downloadErr == nil {
			report.Restore = hosts.RestoreReport{ID: wanted.ID, Outcome: hosts.Pass, InPlace: report.State == hosts.AgentJoined}
		}
	}
	if reflect.DeepEqual(h.Status.Agent, report) {
		return downloadErr
	}
	h.Status.Agent = report
	return cmp.Or(s.Status().Update(ctx, h), downloadErr)
}

// prepareMove asks for a certificate. A simulated host reaches any address but one under .invalid.
func (s simulator) prepareMove(h *hosts.SlipwayHost) hosts.MoveReport {
	switch wanted := h.Spec.Move; {
	case strings.Contains(wanted.Server.URL, ".invalid"):
		return hosts.MoveReport{ID: wanted.ID, Outcome: hosts.Fail, Message: wanted.Server.URL + " cannot be reached"}
	case wanted.Certificate != "":
		return hosts.MoveReport{ID: wanted.ID, Outcome: hosts.Pass}
	case wanted.ID != h.Status.Agent.Move.ID:
		request, _ := enrolment.NewRequest(enrolment.IdentityOf(*h), s.tunnels.key)
		return hosts.MoveReport{ID: wanted.ID, Request: string(request)}
	}
	return h.Status.Agent.Move
}

// A simulated kubelet takes any flag but these.
const (
	// WrongFlag fails its trial.
	WrongFlag = "no-such-flag"
	// FatalFlag passes the trial, and fails an update in place on the host that is its value.
	FatalFlag = "fatal-flag"
)

func (s simulator) runNode(ctx context.Context, h *hosts.SlipwayHost, report *hosts.AgentReport) error {
	switch claim := h.Spec.Claim; {
	case h.Status.Agent.ClaimID == claim.ID && h.Status.Agent.State == hosts.AgentJoined:
		report.Task, report.Node = h.Status.Agent.Task, h.Status.Agent.Node
	case h.Spec.Role == hosts.ControlPlaneRole:
		return s.startControlPlane(ctx, h, report)
	default:
		s.standIn(h).Join(h.Name, claim.ProviderID, claim.Version)
	}
	if task := h.Spec.Task; task != nil && task.ID != report.Task.ID {
		return s.doTask(ctx, h, *task, report)
	}
	return nil
}

func (s simulator) doTask(ctx context.Context, h *hosts.SlipwayHost, task hosts.Task, report *hosts.AgentReport) error {
	report.Task = hosts.TaskReport{ID: task.ID, Outcome: hosts.Pass}
	for _, p := range task.Preparations {
		if trial := try(ptr.Deref(p.Trial, hosts.Trial{})); trial.Outcome != hosts.Pass {
			report.Task.Outcome, report.Task.Message = trial.Outcome, trial.Message
		}
	}
	switch {
	case task.Action == hosts.TaskRestore:
		return s.loadSnapshot(ctx, h)
	case task.Action == hosts.TaskRestart:
		s.standIn(h).Join(h.Name, h.Spec.Claim.ProviderID, cmp.Or(report.Node.Version, h.Spec.Claim.Version))
		if h.Spec.Role == hosts.ControlPlaneRole {
			return s.startPods(ctx, h)
		}
	case task.Action != hosts.TaskUpdate:
	case slices.Contains(task.Node.KubeletFlags, "--"+FatalFlag+"="+h.Name):
		report.Task.Outcome, report.Task.Message = hosts.Fail, "kubelet keeps exiting: --"+FatalFlag+". The host has undone the update"
	default:
		report.Node = hosts.NodeReport{Version: task.Node.Version, Digest: task.Digest}
		s.standIn(h).SetKubeletVersion(h.Name, task.Node.Version)
	}
	return nil
}

func try(trial hosts.Trial) hosts.TrialReport {
	if _, wrong := trial.Flags.Kubelet[WrongFlag]; wrong {
		return hosts.TrialReport{ID: trial.ID, Outcome: hosts.Fail, Message: "kubelet exited: unknown flag: --" + WrongFlag}
	}
	return hosts.TrialReport{ID: trial.ID, Outcome: hosts.Pass}
}

// holdLease renews the Lease once, for a year.
func (s simulator) holdLease(ctx context.Context, h *hosts.SlipwayHost) error {
	var lease coordinationv1.Lease
	err := s.live.Get(ctx, client.ObjectKey{Namespace: h.Namespace, Name: enrolment.Identity{ID: h.Spec.EnrolmentID}.ObjectName()}, &lease)
	if err != nil {
		return err
	}
	lease.Spec.RenewTime = new(metav1.NewMicroTime(time.Now().AddDate(1, 0, 0)))
	return s.Update(ctx, &lease)
}
