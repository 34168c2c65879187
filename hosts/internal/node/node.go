// Package node turns this machine into a Kubernetes node, and back.
package node

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	hosts "github.com/slipway/slipway/hosts/api"
)

// StateDir holds the agent's identity, and the originals of the files that it has replaced.
const StateDir = "/var/lib/slipway"

// A Node is this machine, with the settings of its cluster.
type Node struct {
	Name     string
	Role     string
	Settings hosts.HostSettings
	// Restores is how often the cluster has been restored.
	Restores int
	// Passwords holds what the settings refer to by key.
	Passwords map[string][]byte
	// Output takes what commands print.
	Output io.Writer
}

// HTTPClient returns a client that goes through the cluster's proxy, or else the environment's.
func (n Node) HTTPClient() *http.Client {
	proxy := n.proxy().ProxyFunc()
	return &http.Client{Timeout: 30 * time.Minute, Transport: &http.Transport{
		Proxy:                 func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: time.Minute,
		DisableKeepAlives:     true,
	}}
}

func (n Node) proxy() *httpproxy.Config {
	p := n.Settings.Proxy
	address, err := url.Parse(p.URL)
	if err != nil || p.URL == "" {
		return httpproxy.FromEnvironment()
	}
	if p.Username != "" {
		address.User = url.UserPassword(p.Username, string(n.Passwords[p.PasswordKey]))
	}
	direct := slices.Concat([]string{"localhost", "127.0.0.0/8"}, p.NoProxy, n.Settings.PodRanges, n.Settings.ServiceRanges)
	return &httpproxy.Config{HTTPProxy: address.String(), HTTPSProxy: address.String(), NoProxy: strings.Join(direct, ",")}
}

func (n Node) proxyEnvironment() []string {
	p := n.proxy()
	if cmp.Or(p.HTTPProxy, p.HTTPSProxy) == "" {
		return nil
	}
	return []string{"http_proxy=" + p.HTTPProxy, "https_proxy=" + p.HTTPSProxy, "no_proxy=" + p.NoProxy}
}

// run runs a program and all that it starts, until they end or ctx does.
func (n Node) run(ctx context.Context, program string, args ...string) error {
	return n.runWith(ctx, nil, program, args...)
}

func (n Node) runWith(ctx context.Context, environment []string, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	// kubeadm would copy the agent's own proxy into the control plane's pods.
	cmd.Env = append([]string{"HOME=/root", "PATH=" + os.Getenv("PATH")}, environment...)
	cmd.Stdout, cmd.Stderr = n.Output, n.Output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%s %s: %w", filepath.Base(program), strings.Join(args, " "), err)
	}
	return nil
}

// WriteFile replaces a file in one step that survives a power cut, and reports whether it differed.
func WriteFile(path string, content []byte, mode fs.FileMode) (bool, error) {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, content) {
		return false, nil
	}
	err := writeAtomically(path, mode, func(file io.Writer) error {
		_, err := file.Write(content)
		return err
	})
	return err == nil, err
}

// CopyFile is WriteFile with another file's content.
func CopyFile(from, to string, mode fs.FileMode) (bool, error) {
	content, err := os.ReadFile(from)
	if err != nil {
		return false, err
	}
	return WriteFile(to, content, mode)
}

func writeAtomically(path string, mode fs.FileMode, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".slipway")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// writeFiles writes files that anyone may read.
func writeFiles(files map[string]string) error {
	for path, content := range files {
		if _, err := WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func removeAll(paths ...string) error {
	var errs []error
	for _, path := range paths {
		errs = append(errs, os.RemoveAll(path))
	}
	return errors.Join(errs...)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
