package render

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/enrolment"
)

const (
	oidcPrefix = "oidc:"
	// Cluster API has no field for kube-proxy, but kubeadm takes its configuration from the same file as its own.
	proxyFile   = "/run/kubeadm/kube-proxy.yaml"
	proxyConfig = "---\napiVersion: kubeproxy.config.k8s.io/v1alpha1\nkind: KubeProxyConfiguration\nmode: "
	appendProxy = "if [ -f /run/kubeadm/kubeadm.yaml ]; then cat " + proxyFile + " >>/run/kubeadm/kubeadm.yaml; fi"
)

var controlPlaneTaint = corev1.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: corev1.TaintEffectNoSchedule}

func (r *renderer) configureControlPlane(spec *bootstrapv1.KubeadmConfigSpec) {
	c, network, config := r.Cluster.ControlPlane, r.Cluster.Network, &spec.ClusterConfiguration
	config.APIServer.CertSANs = append(config.APIServer.CertSANs, c.CertSANs...)
	if oidc := r.Cluster.OIDC; oidc.Issuer != "" {
		setArgs(&config.APIServer.ExtraArgs, map[string]string{
			"oidc-issuer-url": oidc.Issuer, "oidc-client-id": oidc.ClientID,
			"oidc-username-claim": cmp.Or(oidc.UsernameClaim, "sub"), "oidc-username-prefix": oidcPrefix,
			"oidc-groups-claim": cmp.Or(oidc.GroupsClaim, "groups"), "oidc-groups-prefix": oidcPrefix,
		})
		if oidc.CA != "" {
			setArgs(&config.APIServer.ExtraArgs, map[string]string{"oidc-ca-file": enrolment.OIDCAuthorityFile})
			spec.Files = append(spec.Files,
				bootstrapv1.File{Path: enrolment.OIDCAuthorityFile, Permissions: "0644", Content: strings.TrimSpace(oidc.CA)})
		}
	}
	if network.MaxPodsPerNode != 0 && slices.ContainsFunc(network.Pods, func(pods string) bool { return !isIPv6(pods) }) {
		flag := map[int]string{1: "node-cidr-mask-size", 2: "node-cidr-mask-size-ipv4"}[len(network.Pods)]
		setArgs(&config.ControllerManager.ExtraArgs, map[string]string{flag: strconv.Itoa(cluster.NodeMask(network, false))})
	}
	if network.ProxyMode != "" {
		spec.Files = append(spec.Files, bootstrapv1.File{Path: proxyFile, Permissions: "0644", Content: proxyConfig + network.ProxyMode})
		spec.PreKubeadmCommands = append(spec.PreKubeadmCommands, appendProxy)
	}
	setArgs(&config.APIServer.ExtraArgs, c.APIServerArgs)
	setArgs(&config.ControllerManager.ExtraArgs, c.ControllerManagerArgs)
	setArgs(&config.Scheduler.ExtraArgs, c.SchedulerArgs)
	setArgs(&config.Etcd.Local.ExtraArgs, c.EtcdArgs)
	for _, node := range []*bootstrapv1.NodeRegistrationOptions{
		&spec.InitConfiguration.NodeRegistration, &spec.JoinConfiguration.NodeRegistration,
	} {
		if *c.Schedulable {
			node.Taints = &[]corev1.Taint{}
		} else if node.Taints == nil && len(c.Taints) > 0 {
			// kubeadm adds its own taint only where it is given none.
			node.Taints = &[]corev1.Taint{controlPlaneTaint}
		}
		r.configureNode(node, cluster.Pool{KubeletArgs: r.Cluster.KubeletArgs, Labels: c.Labels, Taints: c.Taints})
	}
	r.useExternalEtcd(spec)
}

// checkProxyMode warns where the finished configuration would leave kube-proxy in its default mode.
func (r *renderer) checkProxyMode(spec *bootstrapv1.KubeadmConfigSpec) {
	switch {
	case r.Cluster.Network.ProxyMode == "":
	case spec.Format == bootstrapv1.Ignition:
		r.warn("network.proxyMode has no effect on machines that boot with Ignition.")
	case !slices.Contains(spec.PreKubeadmCommands, appendProxy):
		r.warn("network.proxyMode has no effect, because a patch replaces the preKubeadmCommands that set it. " +
			"To add a command, use a JSON patch whose path ends in /preKubeadmCommands/-.")
	}
}

func (r *renderer) configureNode(node *bootstrapv1.NodeRegistrationOptions, pool cluster.Pool) {
	if pods := r.Cluster.Network.MaxPodsPerNode; pods != 0 {
		setArgs(&node.KubeletExtraArgs, map[string]string{"max-pods": strconv.Itoa(pods)})
	}
	setArgs(&node.KubeletExtraArgs, pool.KubeletArgs)

	var labels []string
	for _, arg := range node.KubeletExtraArgs {
		if arg.Name == "node-labels" && arg.Value != nil && *arg.Value != "" {
			labels = append(labels, *arg.Value)
		}
	}
	own := labelsOf(pool, cluster.KubeletLabel)
	for _, key := range slices.Sorted(maps.Keys(own)) {
		labels = append(labels, key+"="+own[key])
	}
	if len(own) > 0 {
		setArgs(&node.KubeletExtraArgs, map[string]string{"node-labels": strings.Join(labels, ",")})
	}
	for _, taint := range pool.Taints {
		own := corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)}
		if node.Taints = cmp.Or(node.Taints, &[]corev1.Taint{}); own != controlPlaneTaint || !slices.Contains(*node.Taints, own) {
			*node.Taints = append(*node.Taints, own)
		}
	}
}

// needsKubeadm reports whether a pool asks for something that only kubeadm's bootstrap can give.
func needsKubeadm(pool cluster.Pool) bool {
	return len(pool.KubeletArgs)+len(pool.Taints)+len(labelsOf(pool, cluster.KubeletLabel)) > 0
}

func labelsOf(pool cluster.Pool, class cluster.LabelClass) map[string]string {
	labels := maps.Clone(pool.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return cluster.ClassifyLabel(key) != class })
	return labels
}

// setArgs sets flags, in place of any that the template gives under the same names.
func setArgs(args *[]bootstrapv1.Arg, flags map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		*args = slices.DeleteFunc(*args, func(arg bootstrapv1.Arg) bool { return arg.Name == name })
		*args = append(*args, bootstrapv1.Arg{Name: name, Value: new(flags[name])})
	}
}
