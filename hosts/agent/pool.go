package main

import (
	"errors"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// errMoved says that the state is now that of another enrolment.
var errMoved = errors.New("the host has moved between its pool and a cluster")

// A poolEnrolment is what a host goes back to when its cluster releases it.
type poolEnrolment struct {
	Server   server             `json:"server"`
	Scope    enrolment.Scope    `json:"scope"`
	Identity enrolment.Identity `json:"identity"`
	Key      []byte             `json:"key"`
}

// followAssignment makes a host of the pool one of the cluster that it is assigned to, and then returns errMoved.
func (a *agent) followAssignment(host *hosts.SlipwayHost) error {
	to, s := host.Spec.Assignment, a.state
	if to == nil || !to.Enrolled || to.ID == s.LastAssignment {
		return nil
	}
	s.Pool = &poolEnrolment{Server: s.Server, Scope: s.Scope, Identity: s.Identity, Key: s.Key}
	s.Scope = enrolment.Scope{Namespace: to.Namespace, Cluster: to.ClusterName, Role: to.Role}
	s.Identity.Namespace, s.Identity.ID = to.Namespace, to.ID
	if err := s.save(); err != nil {
		return err
	}
	a.log.Printf("is assigned to %s", s.Scope)
	return errMoved
}

// backInPool returns the state of a host that has come from a pool, once it is wiped.
func (s state) backInPool() state {
	gateway := s.Pool.Server
	if s.Server.isGateway() {
		// Its address may have changed meanwhile.
		gateway = s.Server
	}
	return state{
		Server: gateway, Scope: s.Pool.Scope, Identity: s.Pool.Identity, Key: s.Pool.Key, Approved: true,
		MachineID: s.MachineID, TombstoneNamespace: s.TombstoneNamespace, Proxy: s.Proxy, SelfUpdate: s.SelfUpdate,
		LastAssignment: s.Identity.ID,
	}
}
