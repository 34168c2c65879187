package node

import (
	"errors"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// keptOutput has room for an error and all of the usage that follows it.
const keptOutput = 256 << 10

// A process is a component that runs beside the agent, and the end of its output.
type process struct {
	exited chan struct{}

	mu     sync.Mutex
	output []byte
	// unstarted is why it could not be started.
	unstarted error
}

func startProcess(cmd *exec.Cmd) *process {
	p := &process{exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p, p, time.Second
	p.unstarted = cmd.Start()
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
	}()
	return p
}

func (p *process) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output = append(p.output[max(0, len(p.output)-keptOutput):], text...)
	return len(text), nil
}

// failure blames the component, unless it never came to run.
func (p *process) failure(component, what string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	words := lastWords(string(p.output))
	switch {
	case p.unstarted != nil:
		return p.unstarted
	case strings.HasPrefix(words, "ctr: "), strings.HasPrefix(words, "Failed to start transient"), len(p.output) == 0:
		return errors.New("could not start " + component + ": " + words)
	}
	return ComponentError{component, what, words}
}
