// Package agents finds the agent's binaries, which the API serves and the worker has hosts update to.
package agents

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/slipway/slipway/internal/model/enrolment"
)

// A Folder has the agent's binaries.
type Folder struct {
	path string

	mu sync.Mutex
	// sums is by a file's architecture, size and time, so that a binary that is replaced is read again.
	sums map[string]string
}

// Open takes an empty path for the folder of the running program.
func Open(path string) (*Folder, error) {
	if path == "" {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		path = filepath.Dir(self)
	}
	return &Folder{path: path, sums: map[string]string{}}, nil
}

// Path returns where the binary for an architecture is.
func (f *Folder) Path(arch string) string { return filepath.Join(f.path, "slipway-agent-linux-"+arch) }

// List returns the builds that there are, by architecture. address is that of the API, which serves them.
func (f *Folder) List(address string) (map[string]enrolment.Agent, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	found := map[string]enrolment.Agent{}
	for arch := range enrolment.Architectures {
		info, err := os.Stat(f.Path(arch))
		if err != nil {
			continue
		}
		key := fmt.Sprint(arch, info.Size(), info.ModTime())
		if f.sums[key] == "" {
			content, err := os.ReadFile(f.Path(arch))
			if err != nil {
				return nil, err
			}
			f.sums[key] = fmt.Sprintf("%x", sha256.Sum256(content))
		}
		found[arch] = enrolment.Agent{URL: strings.TrimSuffix(address, "/") + "/agent/" + arch, SHA256: f.sums[key]}
	}
	return found, nil
}
