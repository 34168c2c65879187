package node

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	cri "k8s.io/cri-api/pkg/apis/runtime/v1"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/internal/model/enrolment"
)

const (
	manifestsDir = "/etc/kubernetes/manifests"
	pkiDir       = "/etc/kubernetes/pki/"
)

// components are the control plane's, in the order in which they need each other.
var components = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}

func manifestOf(component string) string { return manifestsDir + "/" + component + ".yaml" }

// ownComponents returns those that this host runs.
func ownComponents() []string {
	return slices.DeleteFunc(slices.Clone(components), func(component string) bool { return !exists(manifestOf(component)) })
}

// A ComponentError is a component that does not come up, and its own words on why.
type ComponentError struct{ Component, What, Words string }

func (e ComponentError) Error() string { return e.Component + " " + e.What + ": " + e.Words }

func readPod(path string) (corev1.Pod, error) {
	var pod corev1.Pod
	text, err := os.ReadFile(path)
	if err == nil {
		err = yaml.Unmarshal(text, &pod)
	}
	if err == nil && len(pod.Spec.Containers) == 0 {
		err = fmt.Errorf("%s has no container", path)
	}
	return pod, err
}

// fatalLine matches how Kubernetes' components and etcd say what they exit for. The usage that
// follows a wrong flag is hundreds of lines long.
var fatalLine = regexp.MustCompile(
	`^(Error: |panic: |F\d{4} |invalid (boolean )?value )|"command failed"|"Failed to start |flag provided but not defined|` +
		`"level":"(fatal|panic)"|failed to verify flags`)

// logHeader matches what a container runtime, and then klog, put before a message.
var logHeader = regexp.MustCompile(`^(\S+ std(out|err) [FP] )|^[IWE]\d{4} [\d:.]+ +\d+ \S+\] `)

// lastWords returns the line of a component's output that is most likely to say why it stopped.
func lastWords(output string) string {
	last := "it printed nothing"
	for _, line := range slices.Backward(strings.Split(strings.TrimSpace(output), "\n")) {
		line = strings.TrimSpace(logHeader.ReplaceAllString(logHeader.ReplaceAllString(line, ""), ""))
		if fatalLine.MatchString(line) {
			return fmt.Sprintf("%.700s", line)
		} else if line != "" && last == "it printed nothing" {
			last = fmt.Sprintf("%.700s", line)
		}
	}
	return last
}

const (
	// A component that exits within briefRun of each of maxStarts starts has not been waiting for another.
	briefRun  = 10 * time.Second
	maxStarts = 3
	// maxKubeletRestarts is higher, since systemd starts the kubelet again within seconds.
	maxKubeletRestarts = 8
)

// watchForCrashLoops returns a context that ends, with a ComponentError as its cause, if crashLoop finds one.
func watchForCrashLoops(ctx context.Context, since time.Time) (context.Context, context.CancelFunc) {
	watched, stop := context.WithCancelCause(ctx)
	go func() {
		stop(wait.PollUntilContextCancel(watched, 3*time.Second, false, func(ctx context.Context) (bool, error) {
			return false, crashLoop(ctx, since)
		}))
	}()
	return watched, func() { stop(nil) }
}

// crashLoop returns a ComponentError if the kubelet or a part of the control plane keeps exiting.
// kubeadm would wait four minutes for it, and then not say why.
func crashLoop(ctx context.Context, since time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	count, _ := exec.CommandContext(ctx, "systemctl", "show", "--value", "--property=NRestarts", "kubelet").Output()
	if restarts, _ := strconv.Atoi(strings.TrimSpace(string(count))); restarts >= maxKubeletRestarts {
		log, _ := exec.CommandContext(ctx, "journalctl", "--identifier=kubelet",
			"--output=cat", "--lines=1000", fmt.Sprint("--since=@", since.Unix())).Output()
		if len(log) > 0 {
			return ComponentError{"kubelet", enrolment.KeepsExiting, lastWords(string(log))}
		}
	}
	connection, err := dialRuntime(ctx)
	if err != nil {
		return nil // kubeadm says what is wrong with the runtime
	}
	defer connection.Close()
	service := cri.NewRuntimeServiceClient(connection)
	exited := &cri.ContainerFilter{State: &cri.ContainerStateValue{State: cri.ContainerState_CONTAINER_EXITED}}
	containers, _ := service.ListContainers(ctx, &cri.ListContainersRequest{Filter: exited})
	for _, component := range components {
		for _, container := range containers.GetContainers() {
			if container.GetMetadata().GetName() != component || container.GetMetadata().GetAttempt()+1 < maxStarts {
				continue
			}
			answer, _ := service.ContainerStatus(ctx, &cri.ContainerStatusRequest{ContainerId: container.GetId()})
			status := answer.GetStatus()
			if status.GetStartedAt() > since.UnixNano() && status.GetExitCode() != 0 &&
				time.Duration(status.GetFinishedAt()-status.GetStartedAt()) < briefRun {
				log, _ := os.ReadFile(status.GetLogPath())
				return ComponentError{component, enrolment.KeepsExiting, lastWords(string(log))}
			}
		}
	}
	return nil
}
