package addons

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/release/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/internal/cluster"
	"github.com/slipway/slipway/internal/contract"
	"github.com/slipway/slipway/internal/manifest"
	"github.com/slipway/slipway/internal/mark"
)

const (
	hookTimeout = 10 * time.Minute
	maxHistory  = 10
)

// helmClients gives Helm the cluster's guarded connection.
type helmClients struct {
	config    *rest.Config
	discovery discovery.CachedDiscoveryInterface
	namespace string
}

func (h helmClients) ToRESTConfig() (*rest.Config, error) { return rest.CopyConfig(h.config), nil }

func (h helmClients) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return h.discovery, nil
}

func (h helmClients) ToRESTMapper() (meta.RESTMapper, error) {
	return restmapper.NewDeferredDiscoveryRESTMapper(h.discovery), nil
}

func (h helmClients) ToRawKubeConfigLoader() clientcmd.ClientConfig {
	return clientcmd.NewDefaultClientConfig(clientcmdapi.Config{}, &clientcmd.ConfigOverrides{Context: clientcmdapi.Context{Namespace: h.namespace}})
}

// helm returns Helm's configuration for a namespace, and the latest record of a release there.
func (i *Installer) helm(name, namespace string) (*action.Configuration, *releasev1.Release, error) {
	config := action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
	if err := config.Init(helmClients{i.cluster.REST, memory.NewMemCacheClient(i.cluster.Discovery()), namespace}, namespace, "secret"); err != nil {
		return nil, nil, err
	}
	last, err := config.Releases.Last(name)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return config, nil, nil
	}
	release, _ := last.(*releasev1.Release)
	return config, release, err
}

func (i *Installer) installChart(ctx context.Context, addon cluster.Addon) ([]*manifest.Object, error) {
	config, release, err := i.helm(addon.Name, addon.Namespace)
	if err != nil {
		return nil, err
	}
	if release != nil && release.Labels[mark.Addon] == "" {
		return nil, contract.Fail(contract.NotOurs, "the Helm release %s/%s exists, and Slipway did not install it; uninstall it or rename the add-on", addon.Namespace, addon.Name)
	}
	values := map[string]any{}
	if len(addon.Helm.Values) > 0 {
		if err := json.Unmarshal(addon.Helm.Values, &values); err != nil {
			return nil, err
		}
	}
	values, _ = i.secrets.Fill(values).(map[string]any)
	if !deployed(release, *addon.Helm, values) {
		if release, err = i.deploy(ctx, config, release, addon, values); err != nil {
			return nil, i.explain(addon, err)
		}
	}
	objects, err := manifest.Parse(release.Manifest)
	for _, o := range objects {
		o.SetNamespace(cmp.Or(o.GetNamespace(), addon.Namespace))
	}
	return objects, err
}

func deployed(release *releasev1.Release, chart cluster.Chart, values map[string]any) bool {
	return release != nil && release.Info.Status == common.StatusDeployed && release.Chart.Name() == chart.Chart &&
		strings.TrimPrefix(release.Chart.Metadata.Version, "v") == strings.TrimPrefix(chart.Version, "v") &&
		(len(values)+len(release.Config) == 0 || cluster.Same(values, release.Config))
}

// deploy leaves out the chart's schema, whose references Helm would follow to any address or file.
func (i *Installer) deploy(ctx context.Context, config *action.Configuration, last *releasev1.Release, addon cluster.Addon, values map[string]any) (*releasev1.Release, error) {
	chart, err := i.fetchChart(ctx, *addon.Helm)
	if err != nil {
		return nil, err
	}
	// Helm refuses to touch a release that a killed process left pending. Only one operation has the
	// cluster, so nothing else is working on it: it failed.
	if last != nil && last.Info.Status != common.StatusDeployed && last.Info.Status != common.StatusFailed {
		last.SetStatus(common.StatusFailed, "The worker stopped before it had finished")
		if err := config.Releases.Update(last); err != nil {
			return nil, err
		}
	}
	labels := map[string]string{mark.Addon: addon.Name}
	_, neverDeployed := config.Releases.Deployed(addon.Name)
	if last == nil || errors.Is(neverDeployed, driver.ErrNoDeployedReleases) {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace, install.CreateNamespace, install.Labels = addon.Name, addon.Namespace, true, labels
		install.Replace, install.ForceConflicts, install.WaitStrategy, install.Timeout = last != nil, true, kube.HookOnlyStrategy, hookTimeout
		install.SkipSchemaValidation = true
		result, err := install.RunWithContext(ctx, chart, values)
		release, _ := result.(*releasev1.Release)
		return release, err
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace, upgrade.Labels, upgrade.ResetValues, upgrade.MaxHistory = addon.Namespace, labels, true, maxHistory
	upgrade.ForceConflicts, upgrade.WaitStrategy, upgrade.Timeout = true, kube.HookOnlyStrategy, hookTimeout
	upgrade.SkipSchemaValidation = true
	result, err := upgrade.RunWithContext(ctx, addon.Name, chart, values)
	release, _ := result.(*releasev1.Release)
	return release, err
}

// faultsOfTheChart are words of Helm's errors that no retry will cure. Helm has no types for them.
var faultsOfTheChart = []string{
	"execution error at", "parse error", "template: ", "error calling", "requires kubeVersion",
	"invalid ownership metadata", "error validating data", "is invalid:", "failed to create typed patch object", "nil pointer evaluating",
}

func (i *Installer) explain(addon cluster.Addon, err error) error {
	message := i.secrets.Redact(err.Error())
	for _, fault := range faultsOfTheChart {
		if strings.Contains(message, fault) {
			return contract.Fail(contract.AddonFailed, "the add-on %s cannot be installed: %s", addon.Name, message)
		}
	}
	if contract.ReasonOf(err) != "" {
		return contract.Fail(contract.AddonFailed, "the add-on %s cannot be fetched: %s", addon.Name, message)
	}
	return errors.New(message)
}

func (i *Installer) uninstallChart(name, namespace string) error {
	config, release, err := i.helm(name, namespace)
	if err != nil || release == nil || release.Labels[mark.Addon] == "" {
		return err
	}
	uninstall := action.NewUninstall(config)
	uninstall.IgnoreNotFound, uninstall.WaitStrategy, uninstall.Timeout = true, kube.HookOnlyStrategy, hookTimeout
	_, err = uninstall.Run(name)
	return err
}
