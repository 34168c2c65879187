package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/kubeversion"
)

func warnings(v Plan) []string {
	var warnings []string
	r := v.Resolved
	if v.Building && r.Pinned() {
		warnings = append(warnings, "The control-plane host's own address becomes the endpoint. "+
			"That control plane cannot be replaced or grown until you set controlPlane.nodeLocalBalancer: true.")
	}
	if r.InPlace() && slices.ContainsFunc(v.Steps, func(s Step) bool { return s.Replaces && !s.Resumes }) {
		warnings = append(warnings, "Some of this cannot be done in place, so those machines are replaced and their hosts wiped.")
	}
	workers := slices.ContainsFunc(r.Pools, func(p cluster.ResolvedPool) bool { return p.Size() > 0 || p.Max != nil })
	if !r.Imported && !workers && !*r.ControlPlane.Schedulable {
		warnings = append(warnings, "With no workers, and no controlPlane.schedulable, ordinary pods have nowhere to run.")
	}
	repels := func(taints []cluster.Taint) bool {
		return slices.ContainsFunc(taints, func(t cluster.Taint) bool {
			return t.Effect != "PreferNoSchedule" && t.Key != "node-role.kubernetes.io/control-plane"
		})
	}
	if repels(r.ControlPlane.Taints) && !slices.ContainsFunc(r.Pools, func(p cluster.ResolvedPool) bool { return !repels(p.Taints) }) {
		warnings = append(warnings,
			"Every node has a taint that CoreDNS and the built-in add-ons do not tolerate, so they have nowhere to run.")
	}
	if slices.ContainsFunc(v.Steps, func(s Step) bool {
		return s.Replaces && s.Hosts[cluster.ControlPlaneRole] > s.Machines
	}) {
		warnings = append(warnings, "A single control plane can only be replaced onto a spare control-plane host.")
	}
	return warnings
}

func versionWarnings(spec cluster.Spec, v Plan, f Facts) []string {
	r, published := v.Resolved, f.Offer.Published
	if r.Imported {
		return nil
	}
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	if notice := f.Template.Deprecation(r.Version); notice != "" {
		warn("%s is deprecated: %s.", r.Version, strings.TrimSuffix(notice, "."))
	}
	if notice := kubeversion.Notice(r.Version, f.Now); notice != "" && !f.Now.IsZero() {
		warn("%s. slipway versions lists the others.", notice)
	}
	if f.Offer.Before.KeptVersion(spec) != "" && !v.Building {
		return warnings
	}
	minor, understood := kubeversion.Of(r.Version)
	switch chosen := !cluster.SameVersion(spec.Version, r.Version); {
	case len(f.Template.Channels) > 0:
	case !understood:
		warn("Cluster API supports Kubernetes %s, and %s is not among those.", kubeversion.Range(), r.Version)
	case published.Source == "":
	case published.Error != "" && (chosen || r.OwnHosts()):
		warn("Slipway has taken %s without checking it, because %s could not be read: %s.", r.Version, published.Source, published.Error)
	case chosen && !r.OwnHosts():
		warn("Slipway has chosen %s, but cannot tell whether the provider has a machine image of it. Check that, or give an exact version.",
			r.Version)
	case r.OwnHosts() && len(published.Versions) > 0 && !slices.ContainsFunc(published.Versions, func(text string) bool {
		return cluster.IsVersionOf(text, minor.Name)
	}):
		warn("No version of %s is known from %s. Hosts fail preflight until they can download %s.", minor.Name, published.Source, r.Version)
	}
	return append(warnings, removedFlags(v)...)
}

// removedFlags names the flags that the template or a patch gives, and that the version has lost. The file's own are refused.
func removedFlags(v Plan) []string {
	var warnings []string
	for _, flags := range v.Final.Flags {
		for component, given := range map[kubeversion.Component]map[string]string{
			kubeversion.APIServer: flags.APIServer, kubeversion.ControllerManager: flags.ControllerManager,
			kubeversion.Scheduler: flags.Scheduler, kubeversion.Etcd: flags.Etcd, kubeversion.Kubelet: flags.Kubelet,
		} {
			for flag := range given {
				if minor := kubeversion.RemovedIn(v.Resolved.Version, component, flag); minor != "" {
					warnings = append(warnings, fmt.Sprintf("The template or a patch sets --%s, but %s, and will not start with it.",
						flag, cluster.RemovedFlag(component, minor)))
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(warnings)))
}
