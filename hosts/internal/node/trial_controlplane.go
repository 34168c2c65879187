package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
)

const (
	// containerdNamespace has the images that were pulled through the cluster's mirrors. The kubelet
	// does not see the containers that ctr makes there.
	containerdNamespace = "--namespace=k8s.io"
	// startLimit is how long each component gets to turn healthy.
	startLimit = 2 * time.Minute
	// settleTime is for the controller manager, which is healthy before it has started its controllers.
	settleTime = 4 * time.Second
)

// tryControlPlane starts each component in turn, and waits until it passes the probes that the kubelet would hold it to.
func (n Node) tryControlPlane(ctx context.Context, address netip.Addr) error {
	for _, command := range []string{"netns add NS", "-n NS link set lo up", "-n NS address add " + address.String() + " dev lo"} {
		if err := n.run(ctx, "ip", strings.Fields(strings.ReplaceAll(command, "NS", trialName))...); err != nil {
			return err
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for _, component := range components {
		pod, err := readPod(trialRoot + manifestOf(component))
		if err != nil {
			return err
		}
		args, err := containerArgs(ctx, pod)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		p := startProcess(exec.CommandContext(ctx, "ctr", args...))
		go func() {
			<-p.exited
			stop(p.failure(component, "exited"))
		}()
		unhealthy := await(ctx, startLimit, func(ctx context.Context) error { return probe(ctx, trialClient, pod.Spec.Containers[0]) })
		if unhealthy != nil {
			return cmp.Or(context.Cause(ctx),
				p.failure(component, fmt.Sprintf("did not turn healthy within %s (%.200v)", startLimit, unhealthy)))
		}
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(settleTime):
		return nil
	}
}

// containerArgs pulls a pod's image, and returns the arguments with which ctr runs it in the trial.
func containerArgs(ctx context.Context, pod corev1.Pod) ([]string, error) {
	connection, err := dialRuntime(ctx)
	if err != nil {
		return nil, err
	}
	defer connection.Close()
	container, images := pod.Spec.Containers[0], cri.NewImageServiceClient(connection)
	if err := pullImage(ctx, images, container.Image); err != nil {
		return nil, err
	}
	args := []string{containerdNamespace, "run", "--rm", "--with-ns=network:" + trialNetwork}
	// The images' folder is named for the snapshotter that they were unpacked with.
	info, _ := images.ImageFsInfo(ctx, &cri.ImageFsInfoRequest{})
	for _, filesystem := range info.GetImageFilesystems() {
		if _, snapshotter, named := strings.Cut(filesystem.GetFsId().GetMountpoint(), "io.containerd.snapshotter.v1."); named {
			args = append(args, "--snapshotter="+snapshotter)
		}
	}
	for _, mount := range container.VolumeMounts {
		// The host lends its trusted certificates, and nothing else.
		source, mode := mount.MountPath, "ro"
		if !strings.Contains(mount.Name, "ca-") || !exists(source) {
			source, mode = filepath.Join(trialRoot, source), "rw"
		}
		if !exists(source) {
			err = errors.Join(err, os.MkdirAll(source, 0o700))
		}
		args = append(args, "--mount=type=bind,src="+source+",dst="+mount.MountPath+",options=rbind:"+mode)
	}
	return append(append(args, container.Image, trialName+"-"+container.Name), container.Command...), err
}

// trialClient verifies no certificate, as the kubelet's probes do not.
var trialClient = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
	DialContext: dialInTrial, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
}}

// dialInTrial dials an IP address from the trial's network namespace.
func dialInTrial(ctx context.Context, network, address string) (net.Conn, error) {
	namespace, err := os.Open(trialNetwork)
	if err != nil {
		return nil, err
	}
	defer namespace.Close()
	var connection net.Conn
	onDisposableThread(func() {
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			connection, err = new(net.Dialer).DialContext(ctx, network, address)
		}
	})
	return connection, err
}

// onDisposableThread runs f on a thread that ends afterwards. That is never the main thread, which Go cannot
// end, and whose network namespace is the one that /proc/net shows to the whole agent.
func onDisposableThread(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// A thread ends with a goroutine that has not unlocked it.
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			f()
			return
		}
		// While this goroutine has the main thread, the next one cannot get it.
		defer runtime.UnlockOSThread()
		onDisposableThread(f)
	}()
	<-done
}
