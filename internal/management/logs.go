package management

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/slipway/slipway/internal/model/ownership"
)

const (
	searchedLines = 50_000
	keptLines     = 2_000
)

// ControllerLogs returns, by controller, the latest lines that name the cluster's namespace. They
// come from the providers' pods, and from the files in folder if there is one. Other lines are other
// teams', and are left out.
func (m Diagnostics) ControllerLogs(ctx context.Context, ref ownership.Ref, folder string) (map[string]string, error) {
	logs := map[string]string{}
	var pods corev1.PodList
	errs := []error{m.kube.List(ctx, &pods, client.HasLabels{clusterv1.ProviderNameLabel})}
	add := func(name string, source io.ReadCloser, err error) {
		if err == nil {
			defer source.Close()
			var lines string
			if lines, err = linesNaming(source, mentionOf(ref)); lines != "" {
				logs[name] = lines
			}
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	for _, pod := range pods.Items {
		options := &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name, TailLines: new(int64(searchedLines))}
		stream, err := m.clientset.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
		add(pod.Name, stream, err)
	}
	if files, _ := filepath.Glob(filepath.Join(folder, "*.log")); folder != "" {
		for _, path := range files {
			file, err := os.Open(path)
			add(strings.TrimSuffix(filepath.Base(path), ".log"), file, err)
		}
	}
	return logs, errors.Join(errs...)
}

func linesNaming(source io.Reader, name string) (string, error) {
	var lines []string
	scanner := bufio.NewScanner(source)
	scanner.Buffer(nil, 1<<20)
	for scanner.Scan() {
		if strings.Contains(scanner.Text(), name) {
			lines = append(lines[max(0, len(lines)-keptLines+1):], scanner.Text()+"\n")
		}
	}
	return strings.Join(lines, ""), scanner.Err()
}
