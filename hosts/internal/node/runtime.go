package node

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"

	hosts "github.com/slipway/slipway/hosts/api"
)

// dialRuntime waits until containerd serves Kubernetes, which is some time after it has started.
func dialRuntime(ctx context.Context) (*grpc.ClientConn, error) {
	connection, err := grpc.NewClient("unix:///run/containerd/containerd.sock", grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return nil, err
	}
	for {
		if _, err = cri.NewRuntimeServiceClient(connection).Version(ctx, &cri.VersionRequest{}); err == nil {
			return connection, nil
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(fmt.Errorf("containerd does not answer: %w", err), connection.Close())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// kubeadmImages returns the images of a version, by the last part of their names. repository is empty for kubeadm's default.
func kubeadmImages(ctx context.Context, version, repository string) (map[string]string, error) {
	args := []string{"config", "images", "list", "--kubernetes-version", version}
	if repository != "" {
		args = append(args, "--image-repository", repository)
	}
	listing, err := exec.CommandContext(ctx, binaryPath(version, "kubeadm"), args...).Output()
	if err != nil {
		return nil, fmt.Errorf("kubeadm config images list: %w", err)
	}
	images := map[string]string{}
	for image := range strings.FieldsSeq(string(listing)) {
		name, _, _ := strings.Cut(path.Base(image), ":")
		images[name] = image
	}
	return images, nil
}

// pullImages fetches what the host's role will run, while its bootstrap data is still being made.
// It only saves time: what it cannot get, kubeadm or the kubelet pulls and reports on.
func (n Node) pullImages(ctx context.Context, version string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	images, _ := kubeadmImages(ctx, version, "")
	if n.Role != hosts.ControlPlaneRole {
		maps.DeleteFunc(images, func(name, _ string) bool { return name != "pause" && name != "kube-proxy" })
	}
	if err := pullAll(ctx, slices.Collect(maps.Values(images))); err != nil {
		fmt.Fprintln(n.Output, "ahead of time, could not", err)
	}
}

func pullAll(ctx context.Context, images []string) error {
	connection, err := dialRuntime(ctx)
	if err != nil {
		return err
	}
	defer connection.Close()
	var pulls errgroup.Group
	for _, image := range images {
		pulls.Go(func() error { return pullImage(ctx, cri.NewImageServiceClient(connection), image) })
	}
	return pulls.Wait()
}

func pullImage(ctx context.Context, service cri.ImageServiceClient, image string) error {
	spec := &cri.ImageSpec{Image: image}
	if have, _ := service.ImageStatus(ctx, &cri.ImageStatusRequest{Image: spec}); have.GetImage() != nil {
		return nil
	}
	if _, err := service.PullImage(ctx, &cri.PullImageRequest{Image: spec}); err != nil {
		return fmt.Errorf("pull %s: %w", image, err)
	}
	return nil
}

// stopGrace is how many seconds a component gets to stop. etcd needs less, and an API server would spend any more on its watches.
const stopGrace = 2

// stopComponents removes the pods of some of the control plane's components. A kubelet starts them again, with no back-off.
func stopComponents(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return removePods(ctx, stopGrace, func(labels map[string]string) bool {
		return labels["io.kubernetes.pod.namespace"] == "kube-system" && labels["tier"] == "control-plane" &&
			slices.Contains(names, labels["component"])
	})
}

// removePods removes the selected pods. Their containers get so many seconds to stop.
func removePods(ctx context.Context, grace int64, selected func(labels map[string]string) bool) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	connection, err := dialRuntime(ctx)
	if err != nil {
		return err
	}
	defer connection.Close()
	service := cri.NewRuntimeServiceClient(connection)
	pods, err := service.ListPodSandbox(ctx, &cri.ListPodSandboxRequest{})
	if err != nil {
		return fmt.Errorf("list pods: %w", err)
	}
	var group errgroup.Group
	for _, pod := range pods.GetItems() {
		if !selected(pod.GetLabels()) {
			continue
		}
		group.Go(func() error {
			// What does not stop here is killed with its pod.
			inPod := &cri.ContainerFilter{PodSandboxId: pod.GetId()}
			containers, _ := service.ListContainers(ctx, &cri.ListContainersRequest{Filter: inPod})
			for _, container := range containers.GetContainers() {
				_, _ = service.StopContainer(ctx, &cri.StopContainerRequest{ContainerId: container.GetId(), Timeout: grace})
			}
			if _, err := service.StopPodSandbox(ctx, &cri.StopPodSandboxRequest{PodSandboxId: pod.GetId()}); err != nil {
				return fmt.Errorf("stop the pod %s: %w", pod.GetMetadata().GetName(), err)
			}
			_, err := service.RemovePodSandbox(ctx, &cri.RemovePodSandboxRequest{PodSandboxId: pod.GetId()})
			return err
		})
	}
	return group.Wait()
}

// killOrphanedShims ends the shims of Kubernetes' containers, and what they run, once every pod has been
// removed. containerd loses track of a shim if the request that started it is interrupted.
func killOrphanedShims() error {
	processes, err := procfs.AllProcs()
	shims := map[int]bool{}
	for _, p := range processes {
		args, _ := p.CmdLine()
		stat, _ := p.Stat()
		// One with another parent belongs to a containerd inside a container.
		shims[p.PID] = stat.PPID == 1 && len(args) > 2 && strings.HasPrefix(path.Base(args[0]), "containerd-shim") &&
			strings.Contains(strings.Join(args, " "), " -namespace k8s.io")
	}
	for _, p := range processes {
		if stat, err := p.Stat(); err == nil && (shims[p.PID] || shims[stat.PPID]) {
			// It may have ended by itself just now.
			_ = syscall.Kill(p.PID, syscall.SIGKILL)
		}
	}
	return err
}
