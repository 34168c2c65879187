package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"net/http"
	"strings"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/kubeconfig"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/server/auth"
	"github.com/slipway/slipway/internal/server/gateway"
	"github.com/slipway/slipway/internal/storage/postgres"
)

const (
	// kubectlPath is followed by ORGANIZATION/CLUSTER, and then by a path of that cluster's API.
	kubectlPath = "/kubernetes/"
	// visitLife is how long a check of a caller stands, and how often it is made again for a request that stays open.
	// Twice that, and the timeout of one check, is within the ten seconds in which a revoked token must stop working.
	visitLife = 3 * time.Second
	// sessionLife is how long one entry of the audit log stands for a caller's use of a cluster.
	sessionLife = 15 * time.Minute
)

// A kubectlRequest names a cluster, and a path of its API.
type kubectlRequest struct {
	Named
	authorization, prefix string
}

// asKubectl reports whether a request is for a cluster. kubectl get --raw drops the path of its server's address,
// so the credential that slipway credential prints names the cluster too.
func asKubectl(r *http.Request) (kubectlRequest, bool) {
	k := kubectlRequest{authorization: r.Header.Get("Authorization")}
	named, token, scoped := kubeconfig.ParseScopedToken(strings.TrimPrefix(k.authorization, "Bearer "))
	if scoped {
		k.Org, k.Name, _ = strings.Cut(named, "/")
		k.authorization = "Bearer " + token
	}
	if rest, found := strings.CutPrefix(r.URL.Path, kubectlPath); found {
		parts := append(strings.SplitN(rest, "/", 3), "")
		k.Org, k.Name, k.prefix = parts[0], parts[1], kubectlPath+parts[0]+"/"+parts[1]
		return k, true
	}
	return k, scoped
}

func (s *Server) serveKubectl(w http.ResponseWriter, r *http.Request, k kubectlRequest) {
	visit, err := s.visit(r.Context(), k, r.RemoteAddr)
	if (err == nil || isOutsider(err)) && !s.limiter(visit.Caller, s.Config.API.Rate, s.Config.API.Burst).Allow() {
		w.Header().Set("Retry-After", "1")
		err = s.tooFast()
	}
	if err = s.recordSession(r, k, visit.Caller, err); err != nil {
		p := explain(r.Context(), err)
		gateway.WriteStatus(w, gateway.Status(p.Status, "%s", p.Detail))
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.stopping, cancel)()
	recheck := time.AfterFunc(visitLife, func() {
		defer cancel()
		s.whileAllowed(ctx, k, r.RemoteAddr, visit)
	})
	defer recheck.Stop()
	r = r.Clone(ctx)
	r.URL.Path, r.URL.RawPath = strings.TrimPrefix(r.URL.Path, k.prefix), strings.TrimPrefix(r.URL.RawPath, k.prefix)
	s.gateway.Forward(w, r, visit)
}

// recordSession records a refusal, or the start of a session. It returns the refusal, or why the session could not be recorded.
func (s *Server) recordSession(r *http.Request, k kubectlRequest, caller string, refusal error) error {
	event := resource.AuditEvent{
		Type: resource.CredentialIssued, Organization: k.Org, Cluster: k.Name, Actor: caller, Source: sourceOf(r),
		Action: "kubectl", Outcome: "succeeded", Message: "a session through the gateway",
	}
	if last, known := s.sessions.Get(event); refusal != nil || known && time.Since(last.(time.Time)) < sessionLife {
		s.recordDenial(r.Context(), event, refusal)
		return refusal
	}
	err := s.DB.Audit.Add(r.Context(), event)
	if err == nil {
		s.sessions.Add(event, time.Now())
	}
	return err
}

// whileAllowed returns when ctx ends, or when it can no longer be shown that the caller has the same right to the same cluster.
func (s *Server) whileAllowed(ctx context.Context, k kubectlRequest, remote string, first gateway.Visit) {
	for ticker := time.NewTicker(visitLife); ; {
		bounded, cancel := context.WithTimeout(ctx, visitLife)
		now, err := s.visit(bounded, k, remote)
		if cancel(); err != nil || now.Role != first.Role || now.Cluster.ID != first.Cluster.ID {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

type checkedVisit struct {
	gateway.Visit
	at time.Time
}

func (s *Server) visit(ctx context.Context, k kubectlRequest, remote string) (gateway.Visit, error) {
	key, began := sha256.Sum256([]byte(k.Org+"/"+k.Name+"/"+k.authorization)), time.Now()
	if known, found := s.visits.Get(key); found && time.Since(known.(checkedVisit).at) < visitLife {
		return known.(checkedVisit).Visit, nil
	}
	caller, err := s.authenticate(ctx, k.authorization, remote)
	if err != nil {
		return gateway.Visit{Caller: caller.Name}, err
	}
	if cluster.ValidateName("", k.Org) != nil || auth.RoleIn(caller, k.Org) == "" {
		return gateway.Visit{Caller: caller.Name}, outsider{noOrganization(k.Org)}
	}
	c, err := s.find(ctx, k.Named)
	if err := cmp.Or(err, checkNotForgotten(c)); err != nil {
		return gateway.Visit{}, err
	}
	visit := gateway.Visit{Cluster: c, Caller: caller.Name, Role: inCluster(auth.RoleIn(caller, k.Org))}
	s.visits.Add(key, checkedVisit{visit, began})
	return visit, nil
}

// inCluster returns the role whose rights a caller has inside a cluster.
func inCluster(role resource.Access) resource.Access {
	if role == resource.Operator {
		return resource.Admin
	}
	return role
}

// checkNotForgotten keeps an account or a binding from being made after the delete of an import has removed Slipway's.
func checkNotForgotten(c postgres.Cluster) error {
	if c.Resolved.Imported && cluster.DeleteBegun(c.Status) {
		return failure.New(failure.WrongStatus, "%s is %s", c.Name, c.Status)
	}
	return nil
}

// gatewayKubeconfig returns one that has no secret, and runs the CLI for its credential.
func (s *Server) gatewayKubeconfig(ctx context.Context, c postgres.Cluster) (kubeconfig.Config, error) {
	address := cmp.Or(s.Config.Gateway.URL, cameTo(ctx))
	if !strings.HasPrefix(address, "https://") {
		return kubeconfig.Config{}, failure.New(failure.Invalid,
			"kubectl sends a token only over HTTPS; an operator must set gateway.url to the https:// address of Slipway's API")
	}
	ca, err := s.Config.Gateway.CA()
	return kubeconfig.Config{
		Cluster: clientcmdapi.Cluster{Server: address + kubectlPath + c.Organization + "/" + c.Name, CertificateAuthorityData: ca},
		User:    clientcmdapi.AuthInfo{Exec: kubeconfig.Plugin("slipway", address, c.Organization, c.Name)},
	}, err
}
