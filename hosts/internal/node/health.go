package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// healthLimit is how long a node's components get to turn healthy. It is what kubeadm gives them.
	healthLimit  = 4 * time.Minute
	pollInterval = 200 * time.Millisecond
)

// hostClient verifies no certificate, as the kubelet's probes do not.
var hostClient = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
	TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
}}

// await runs a check until it passes, and returns its last error if the limit comes first.
func await(ctx context.Context, limit time.Duration, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, limit, true, func(ctx context.Context) (bool, error) {
		latest := check(ctx)
		if ctx.Err() == nil {
			last = latest
		}
		return latest == nil, nil
	})
	if err == nil {
		return nil
	}
	return cmp.Or(ctx.Err(), last, err)
}

// awaitHealth waits until the kubelet and the control plane have been healthy for settleTime. It gives up early on one
// that keeps exiting.
func awaitHealth(ctx context.Context, began time.Time) error {
	watched, stop := watchForCrashLoops(ctx, began)
	defer stop()
	var since time.Time
	err := await(watched, healthLimit, func(ctx context.Context) error {
		if err := checkHealth(ctx); err != nil {
			since = time.Time{}
			return err
		}
		if since = cmp.Or(since, time.Now()); time.Since(since) < settleTime {
			return ComponentError{"the node", "does not stay healthy", "see journalctl -u kubelet"}
		}
		return nil
	})
	if err != nil {
		return cmp.Or(context.Cause(watched), err)
	}
	return nil
}

// AwaitHealth is for a node that has just booted.
func AwaitHealth(ctx context.Context) error { return await(ctx, healthLimit, checkHealth) }

// checkHealth returns a ComponentError for the first component that is not healthy.
func checkHealth(ctx context.Context) error {
	if err := checkKubelet(ctx); err != nil {
		return ComponentError{"kubelet", "is not healthy", err.Error() + "; see journalctl -u kubelet"}
	}
	for _, component := range ownComponents() {
		pod, err := readPod(manifestOf(component))
		if err == nil {
			err = probe(ctx, hostClient, pod.Spec.Containers[0])
		}
		if err != nil {
			return ComponentError{component, "is not healthy", err.Error()}
		}
	}
	return nil
}

var healthzFlag = regexp.MustCompile(`--healthz-(port|bind-address)=`)

// checkKubelet goes by systemd alone where a flag has moved the kubelet's health port.
func checkKubelet(ctx context.Context) error {
	flags, _ := os.ReadFile(kubeletFlagsFile)
	extra, _ := os.ReadFile("/etc/default/kubelet")
	if healthzFlag.Match(append(flags, extra...)) {
		return exec.CommandContext(ctx, "systemctl", "is-active", "--quiet", "kubelet").Run()
	}
	return get(ctx, hostClient, "http://127.0.0.1:10248/healthz")
}

// probe holds a container to the probes that the kubelet would.
func probe(ctx context.Context, client *http.Client, container corev1.Container) error {
	for _, p := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		if p == nil || p.HTTPGet == nil {
			continue
		}
		port := p.HTTPGet.Port.String()
		for _, named := range container.Ports {
			if named.Name == port {
				port = strconv.Itoa(int(named.ContainerPort))
			}
		}
		server := net.JoinHostPort(cmp.Or(p.HTTPGet.Host, "127.0.0.1"), port)
		if err := get(ctx, client, strings.ToLower(string(p.HTTPGet.Scheme))+"://"+server+p.HTTPGet.Path); err != nil {
			return err
		}
	}
	return nil
}

func get(ctx context.Context, client *http.Client, address string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	if _ = response.Body.Close(); response.StatusCode >= http.StatusBadRequest {
		return fmt.Errorf("%s answers %s", address, response.Status)
	}
	return nil
}
