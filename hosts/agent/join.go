package main

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/keyutil"

	hosts "github.com/slipway/slipway/hosts/api"
	"github.com/slipway/slipway/hosts/internal/preflight"
	"github.com/slipway/slipway/internal/model/enrolment"
)

// join enrols this host and starts the service. Run again, it only brings the service up to date.
// The token is never written to disk.
func join(ctx context.Context, labels string) error {
	input, err := io.ReadAll(io.LimitReader(os.Stdin, 1<<20))
	if err != nil {
		return err
	}
	joinConfig, err := enrolment.ParseKubeconfig(input)
	if err != nil {
		return err
	}
	joinConfig.Labels = labels
	s, err := stateFor(ctx, joinConfig)
	if err != nil {
		return err
	}
	again := s.enrolled()
	if !again {
		if s.Certificate, err = enrol(ctx, s, joinConfig); err != nil {
			return err
		}
		s.Approved = s.Server.isGateway()
		if err := s.save(); err != nil {
			return err
		}
	} else if s, err = takeAddress(ctx, s, joinConfig); err != nil {
		return err
	}
	if err := installService(ctx); err != nil {
		return err
	}
	host, err := awaitReport(ctx, s)
	if err != nil {
		return err
	}
	fmt.Printf("%s is enrolled in %s.\n", host.Name, s.Scope)
	if labels != "" && again {
		fmt.Println("It keeps the labels that it has. To change those, run: slipway hosts pool label", host.Name)
	}
	for _, result := range host.Status.Agent.Preflight {
		if result.Outcome == hosts.Fail || result.Outcome == hosts.Warn {
			fmt.Printf("  %s  %s\n", result.Outcome, enrolment.Describe(result))
		}
	}
	if len(enrolment.Failures(host.Status.Agent.Preflight)) > 0 {
		fmt.Println("It will be used as soon as it passes. The agent keeps checking.")
	}
	return nil
}

// stateFor returns the host's enrolment if it is the one asked for, and else a new one.
func stateFor(ctx context.Context, joinConfig enrolment.JoinConfig) (state, error) {
	old, err := loadState()
	if err != nil {
		return state{}, err
	}
	if old.Leaving {
		if err := leaveByHand(ctx); err != nil {
			return state{}, err
		}
		old = state{}
	}
	s := state{Scope: joinConfig.Scope}.withServerOf(joinConfig)
	if s.MachineID, err = machineID(); err != nil {
		return s, err
	}
	hostname, err := os.Hostname()
	if err != nil {
		return s, err
	}
	name := strings.ToLower(hostname)
	// A host follows its cluster from one server to another, so the line may name either.
	same := (old.Scope == s.Scope || old.Pool != nil && old.Pool.Scope == s.Scope) && old.MachineID == s.MachineID &&
		// A node keeps its name when its hostname changes.
		(old.Identity.Name == name || old.Work.Step == hosts.AgentJoined)
	switch {
	case same && old.enrolled():
		return old, nil
	case same:
		return old.withServerOf(joinConfig), nil
	case old.enrolled():
		return s, old.conflictWith(s)
	case len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > validation.DNS1123LabelMaxLength || name == "localhost":
		return s,
			fmt.Errorf(
				"the hostname %q cannot name a node; set one of up to 63 letters, digits, dots and dashes with hostnamectl set-hostname",
				hostname)
	}
	s.Key, err = keyutil.MakeEllipticPrivateKeyPEM()
	s.Identity = enrolment.Identity{Namespace: s.Scope.Namespace, Name: name, ID: s.keyID()}
	return s, err
}

func (s state) withServerOf(joinConfig enrolment.JoinConfig) state {
	s.Server = server{URL: joinConfig.Server, Name: joinConfig.ServerName, CA: joinConfig.CA}
	s.Proxy = cmp.Or(proxyOfJoin(s.Server), s.Proxy)
	return s
}

// takeAddress gives a host that has enrolled the join line's server, if that is another and works. That is the way
// back for a host that was away while the address changed, or while its cluster moved.
func takeAddress(ctx context.Context, s state, joinConfig enrolment.JoinConfig) (state, error) {
	moved := s.withServerOf(joinConfig)
	if reflect.DeepEqual(moved, s) || s.Scope != joinConfig.Scope {
		return s, nil
	}
	c, _, err := tryServer(ctx, ctx, moved)
	if err != nil && !moved.Server.isGateway() {
		// Another management cluster has the host now, and does not know its certificate.
		if c, err = introduce(ctx, moved, joinConfig); err == nil {
			moved.Certificate, err = c.requestCertificate(ctx, moved, directRequest)
		}
	}
	if err != nil {
		return s, err
	}
	c.close()
	// This fails if there is no service, which is as good as stopping it.
	_ = systemctl(ctx, "stop", serviceName)
	if s, err = loadState(); err != nil {
		return s, err
	}
	s = s.withServerOf(joinConfig)
	s.Key, s.Certificate, s.Move = moved.Key, moved.Certificate, move{}
	return s, s.save()
}

func (s state) conflictWith(wanted state) error {
	if s.MachineID != wanted.MachineID {
		return fmt.Errorf("this host is a copy of %s, which is enrolled in %s; run `slipway-agent leave --yes` here, then join again",
			s.Identity.Name, s.Scope.Cluster)
	}
	if s.Scope.IsPool() && !wanted.Scope.IsPool() {
		return fmt.Errorf("this host is in its organization's pool; run `slipway hosts assign %s %s --role %s`",
			s.Identity.Name, wanted.Scope.Cluster, wanted.Scope.Role)
	}
	return fmt.Errorf("this host is already enrolled as %s in %s, with the role %s; run `%s` first, or "+
		"`slipway-agent leave --yes` here if that cluster is gone",
		s.Identity.Name, s.Scope.Cluster, s.Scope.Role, s.Scope.RemoveHint(s.Identity.Name, false))
}

func enrol(ctx context.Context, s state, joinConfig enrolment.JoinConfig) ([]byte, error) {
	c, err := introduce(ctx, s, joinConfig)
	if err != nil {
		return nil, err
	}
	// With the key saved first, a join that is cut off asks for the same identity next time.
	if err := s.save(); err != nil {
		return nil, err
	}
	return c.requestCertificate(ctx, s, requestKind{signer: joinConfig.Signer(), labels: joinConfig.Labels})
}

// introduce checks that the server can be reached and that it takes the token.
func introduce(ctx context.Context, s state, joinConfig enrolment.JoinConfig) (*connection, error) {
	skew, err := measureSkew(ctx, s.Server)
	if err != nil {
		return nil, err
	}
	c, err := connect(ctx, s, joinConfig.Token)
	if err != nil {
		return nil, err
	}
	err = c.authentication.Post().Resource("selfsubjectreviews").Body(&authenticationv1.SelfSubjectReview{}).Timeout(requestTimeout).Do(
		ctx).
		Error()
	var invalid x509.CertificateInvalidError
	switch clock := preflight.Clock(skew, hosts.Preflight{}); {
	case apierrors.IsUnauthorized(err):
		return nil, fmt.Errorf("the token has expired or was revoked; get another with: %s", s.Scope.JoinHint())
	case errors.As(err, &invalid) && clock.Outcome == hosts.Fail:
		return nil, errors.New("preflight failed: " + enrolment.Describe(clock))
	}
	return c, err
}

// awaitReport waits until the service has been heard.
func awaitReport(ctx context.Context, s state) (*hosts.SlipwayHost, error) {
	c, err := connect(ctx, s, "")
	if err != nil {
		return nil, err
	}
	defer c.close()
	host, last := &hosts.SlipwayHost{}, errors.New("it sent no report")
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		if err := get(ctx, c.hosts, "slipwayhosts", s.Identity.Namespace, s.Identity.Name, host); err != nil && ctx.Err() == nil {
			last = err
		}
		return host.Status.Agent.ObservedGeneration > 0, nil
	})
	if (apierrors.IsForbidden(last) || apierrors.IsUnauthorized(last)) && err != nil {
		return nil, errors.New("this host's enrolment has ended; run `slipway-agent leave --yes`, then join again")
	} else if err != nil {
		return nil, fmt.Errorf("the agent did not start; see journalctl -u slipway-agent: %w", last)
	}
	return host, nil
}
