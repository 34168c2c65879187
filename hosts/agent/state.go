package main

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/hosts/internal/node"
	"github.com/slipway/slipway/internal/model/enrolment"
)

const (
	stateFile = node.StateDir + "/state.json"
	// gatewayFormat keeps an agent that knows no gateway from taking a host that has no certificate for one that has not enrolled.
	directFormat, gatewayFormat = 1, 2
)

// state is all that the agent remembers. Each step is saved before it begins, so that an agent
// killed at any moment knows what to clean up.
type state struct {
	Format    int                `json:"format"`
	Server    server             `json:"server"`
	Scope     enrolment.Scope    `json:"scope"`
	Identity  enrolment.Identity `json:"identity"`
	MachineID string             `json:"machineID"`
	Key       []byte             `json:"key"`
	// Certificate is empty until the enrolment has been approved. Through the gateway there is none, and Approved is set.
	Certificate        []byte `json:"certificate,omitempty"`
	Approved           bool   `json:"approved,omitempty"`
	TombstoneNamespace string `json:"markNamespace,omitempty"`
	// Proxy is the HTTP proxy by which the join command has reached the gateway.
	Proxy string `json:"proxy,omitempty"`
	// Gateway is where a host that connects directly asks for its management cluster, once that no longer has it.
	Gateway server `json:"gateway,omitzero"`
	// Move is the one that the host has been readied for, until it has gone there or the move has been called off.
	Move move `json:"move,omitzero"`
	// Pool is the host's enrolment in its organization's pool, while it is assigned to a cluster.
	Pool *poolEnrolment `json:"pool,omitempty"`
	// LastAssignment is the one that the host has come back from.
	LastAssignment string `json:"lastAssignment,omitempty"`

	Work work `json:"work,omitzero"`
	// Trial is the latest one's result. Trying is set from its start until all that it made is removed.
	Trial  hosts.TrialReport `json:"trial,omitzero"`
	Trying bool              `json:"trying,omitempty"`
	// SelfUpdate has no outcome from just before the agent replaces itself until the next one has run.
	SelfUpdate hosts.SelfUpdateReport `json:"selfUpdate,omitzero"`
	// Restore is about the snapshot that the host has, or is fetching.
	Restore hosts.RestoreReport `json:"restore,omitzero"`
	// Leaving is set once the host has been released, and is never unset.
	Leaving bool `json:"leaving,omitempty"`
}

// server is the management cluster's API, or the gateway to that.
type server struct {
	URL  string `json:"url"`
	Name string `json:"name,omitempty"`
	CA   []byte `json:"ca,omitempty"`
}

func (s server) isGateway() bool { return enrolment.IsGateway(s.URL) }

func (s state) enrolled() bool { return len(s.Certificate) > 0 || s.Approved }

// keyID returns the digest of the host's key.
func (s state) keyID() string {
	_, public, _ := enrolment.ParseKey(s.Key) // no connection can be made with a key that is damaged
	return enrolment.IDFor(public)
}

// work is what has been done to the host for one claim. It is zero on a clean host.
type work struct {
	ClaimID  string           `json:"claimID"`
	Step     hosts.AgentState `json:"step"`
	Attempts int              `json:"attempts,omitempty"`
	// Began is when the latest attempt did, in seconds since 1970.
	Began  int64       `json:"began,omitempty"`
	Traces node.Traces `json:"traces,omitzero"`
	// Settings are the last that were applied. With them, a node is maintained while Slipway is out of reach.
	Settings hosts.HostSettings `json:"settings,omitzero"`
	// Failure and FailureLog are kept for as long as Step is Failed.
	Failure    string `json:"failure,omitempty"`
	FailureLog string `json:"failureLog,omitempty"`

	Node hosts.NodeReport `json:"node,omitzero"`
	Task hosts.TaskReport `json:"task,omitzero"`
	// Update, Rebooting or Restoring is set from just before the task stops anything until it has ended.
	Update    *update    `json:"update,omitempty"`
	Rebooting bool       `json:"rebooting,omitempty"`
	Restoring *restoring `json:"restoring,omitempty"`
}

// committed reports whether a task has come so far that it must be finished.
func (w work) committed() bool { return w.Update != nil || w.Rebooting || w.Restoring != nil }

// An update is one that is under way.
type update struct {
	node.Update
	Result hosts.NodeReport `json:"result"`
	// Failure is set once it is being undone.
	Failure  string `json:"failure,omitempty"`
	KeepEtcd bool   `json:"keepEtcd,omitempty"`
}

// restoring is a restore in place that is under way.
type restoring struct {
	// Replaced is the folder for the old data.
	Replaced string `json:"replaced"`
	// Failure is set once it is being undone.
	Failure string `json:"failure,omitempty"`
}

// loadState returns the zero state on a host that has never enrolled.
func loadState() (state, error) {
	var s state
	saved, err := os.ReadFile(stateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	if err := json.Unmarshal(saved, &s); err != nil {
		return s, fmt.Errorf("read %s: %w", stateFile, err)
	}
	if s.Format > gatewayFormat {
		return s, fmt.Errorf("%s was written by a newer agent", stateFile)
	}
	return s, nil
}

func (s state) save() error {
	if s.Format = directFormat; s.Approved || s.Server.isGateway() {
		s.Format = gatewayFormat
	}
	data, err := json.Marshal(s) // this file is where the key is kept
	if err != nil {
		return err
	}
	if err := os.MkdirAll(node.StateDir, 0o700); err != nil {
		return err
	}
	_, err = node.WriteFile(stateFile, data, 0o600)
	return err
}

// machineID returns a digest, because machine-id(5) asks that the ID itself not leave the host.
func machineID() (string, error) {
	id, err := os.ReadFile("/etc/machine-id")
	if err != nil || strings.TrimSpace(string(id)) == "" {
		return "", errors.New("this host has no /etc/machine-id; run systemd-machine-id-setup")
	}
	digest := hmac.New(sha256.New, []byte(strings.TrimSpace(string(id))))
	digest.Write([]byte("slipway"))
	return hex.EncodeToString(digest.Sum(nil)[:16]), nil
}
