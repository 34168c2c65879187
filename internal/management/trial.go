package management

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/failure"
)

// TrialHosts returns the hosts whose agents can try a role's flags, the best first. That is a spare,
// where nothing else needs the memory. Any host can try a pool's kubelet.
func TrialHosts(all []hosts.SlipwayHost, role string) []hosts.SlipwayHost {
	able := filter(all, func(h hosts.SlipwayHost) bool {
		return slices.Contains(h.Status.Agent.Features, hosts.TrialFeature) && h.DeletionTimestamp.IsZero() && h.Spec.SetAside == nil &&
			(h.Spec.Role == role || role != hosts.ControlPlaneRole)
	})
	rank := func(h hosts.SlipwayHost) int {
		return slices.Index([]bool{h.Spec.Role == role && h.Spec.Claim == nil, h.Spec.Role == role, true}, true)
	}
	slices.SortStableFunc(able, func(a, b hosts.SlipwayHost) int { return rank(a) - rank(b) })
	return able
}

// Try gives a trial to a host unless one has it, and says how far that is. Where no agent can run
// one, there is nothing to wait for.
func (m Hosts) Try(ctx context.Context, v Snapshot, role string, trial hosts.Trial) (contract.WaitStatus, error) {
	able := TrialHosts(v.Hosts, role)
	if len(able) == 0 {
		return done, nil
	}
	for _, h := range able {
		if report := h.Status.Agent.Trial; report.ID == trial.ID && report.Outcome != "" {
			return done, trialFailure(h.Name, report)
		}
	}
	for _, h := range able {
		if h.Spec.Trial != nil && h.Spec.Trial.ID == trial.ID && !h.Status.Silent && h.Status.Phase != hosts.HostUnfit {
			return waiting("the trial on %s", h.Name), nil
		}
	}
	for _, h := range able {
		if h.Status.Phase == hosts.HostAvailable || h.Status.Phase == hosts.HostInUse {
			asked := h.DeepCopy()
			asked.Spec.Trial = &trial
			return waiting("the trial on %s", h.Name), m.kube.Patch(ctx, asked,
				client.MergeFromWithOptions(&h, client.MergeFromWithOptimisticLock{}))
		}
	}
	status := waiting("a host that can run the trial; %s: %s", able[0].Name, cmp.Or(able[0].Status.Message, string(able[0].Status.Phase)))
	status.Hint = "To go without the trial, cancel, and " + skipTheTrial
	return status, nil
}

const skipTheTrial = "add flags to hosts.preflight.skip in the cluster's file"

func trialFailure(host string, report hosts.TrialReport) error {
	switch report.Outcome {
	case hosts.Pass:
		return nil
	case hosts.Fail:
		return FlagsRejected(host, oneLine(report.Message))
	}
	return failure.New(failure.BootstrapFailed,
		"%s could not set up a trial of the new version and flags: %s. Fix that and apply again, or %s",
		host, oneLine(report.Message), skipTheTrial)
}

// FlagsRejected is the failure of a trial in which a component did not come up.
func FlagsRejected(host, why string) error {
	return failure.New(failure.FlagsRejected, "in a trial on %s, %s. Correct the flag, and apply the file again", host, why)
}
