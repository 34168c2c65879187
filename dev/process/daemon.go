package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Daemon is a background process that any later process can find again by its files.
type Daemon struct {
	PIDFile string
	LogFile string
}

// Start runs cmd in a session of its own.
func (d Daemon) Start(cmd *exec.Cmd) error {
	for _, file := range []string{d.PIDFile, d.LogFile} {
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
	}
	log, err := os.OpenFile(d.LogFile, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd.Stdout, cmd.Stderr = log, log
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	if err := cmd.Start(); err != nil {
		return err
	}
	started, _ := inspect(cmd.Process.Pid)
	go func() { _ = cmd.Wait() }()
	return os.WriteFile(d.PIDFile, fmt.Appendf(nil, "%d %s\n", started.pid, started.since), 0o644)
}

// PID returns the daemon's process ID, if it is running.
func (d Daemon) PID() (int, bool) {
	saved, err := os.ReadFile(d.PIDFile)
	if err != nil {
		return 0, false
	}
	var p identity
	if _, err := fmt.Sscan(string(saved), &p.pid, &p.since); err != nil {
		return 0, false
	}
	return p.pid, p.alive()
}

// Signal sends a signal to the daemon and its children. A daemon that is not running is no error.
func (d Daemon) Signal(signal syscall.Signal) {
	for _, p := range d.family() {
		_ = syscall.Kill(p.pid, signal)
	}
}

// Stop ends the daemon and its children with signal, or with SIGKILL if they take too long, and
// returns when they are gone.
func (d Daemon) Stop(signal syscall.Signal) error {
	family := d.family()
	if len(family) > 0 && signal != syscall.SIGKILL {
		d.Signal(syscall.SIGCONT)
		_ = syscall.Kill(family[0].pid, signal)
		family[0].awaitExit(10 * time.Second)
	}
	for _, p := range family {
		if p.alive() {
			_ = syscall.Kill(p.pid, syscall.SIGKILL)
		}
	}
	for _, p := range family {
		if !p.awaitExit(30 * time.Second) {
			return fmt.Errorf("process %d did not end", p.pid)
		}
	}
	if err := os.Remove(d.PIDFile); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// LogTail returns the last lines that the daemon printed.
func (d Daemon) LogTail() string {
	log, _ := os.ReadFile(d.LogFile)
	return tail(string(log))
}

// family returns the running daemon, then its children.
func (d Daemon) family() []identity {
	pid, running := d.PID()
	if !running {
		return nil
	}
	self, _ := inspect(pid)
	family := []identity{self}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if other, err := strconv.Atoi(entry.Name()); err == nil {
			if child, ok := inspect(other); ok && child.parent == pid {
				family = append(family, child)
			}
		}
	}
	return family
}

// An identity tells a process from a later one with the same ID.
type identity struct {
	pid, parent int
	since       string
}

func inspect(pid int) (identity, bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return identity{pid: pid, since: "0"}, false
	}
	// After the name come state and parent; threads and start time are fields 20 and 22 of proc(5).
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	parent, _ := strconv.Atoi(fields[1])
	ended := fields[0] == "Z" && fields[17] == "1"
	return identity{pid: pid, parent: parent, since: fields[19]}, !ended
}

func (p identity) alive() bool {
	now, ok := inspect(p.pid)
	return ok && now.since == p.since
}

func (p identity) awaitExit(limit time.Duration) bool {
	for deadline := time.Now().Add(limit); p.alive(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
