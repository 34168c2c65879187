package api

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"golang.org/x/time/rate"

	"github.com/slipway/slipway/internal/model/cluster"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/server/auth"
	"github.com/slipway/slipway/internal/storage/postgres"
)

type callerKey struct{}

func callerOf(ctx context.Context) resource.Caller {
	caller, _ := ctx.Value(callerKey{}).(resource.Caller)
	return caller
}

// guard lets a request through only if its caller has the route's role. It runs before the body is read.
func (s *Server) guard(c huma.Context, next func(huma.Context)) {
	role, guarded := c.Operation().Extensions[roleKey].(resource.Access)
	if !guarded {
		next(c)
		return
	}
	caller, err := s.admit(c, role)
	event := newEvent(c, caller)
	if err == nil {
		next(huma.WithValue(huma.WithValue(c, callerKey{}, caller), eventKey{}, event))
		return
	}
	s.recordDenial(c.Context(), *event, err)
	p := explain(c.Context(), err)
	switch p.Status {
	case http.StatusUnauthorized:
		c.SetHeader("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests:
		c.SetHeader("Retry-After", "1")
	}
	c.SetHeader("Content-Type", p.ContentType(""))
	c.SetStatus(p.Status)
	_ = json.NewEncoder(c.BodyWriter()).Encode(p)
}

func (s *Server) admit(c huma.Context, role resource.Access) (resource.Caller, error) {
	caller, err := s.authenticate(c.Context(), c.Header("Authorization"), c.RemoteAddr())
	if err == nil && !s.limiter(caller.Name, s.Config.API.Rate, s.Config.API.Burst).Allow() {
		return caller, s.tooFast()
	}
	organization := c.Param("org")
	if err != nil {
		return caller, err
	} else if organization == "" {
		return caller, need(caller.Operator || role != resource.Operator, role)
	}
	if err := allow(caller, organization, role, noOrganization(organization)); err != nil {
		return caller, err
	}
	if cluster.ValidateName("", organization) != nil {
		return caller, noOrganization(organization)
	}
	// One route is for an organization that does not exist yet.
	if _, err = s.DB.Organizations.Get(c.Context(), organization); errors.Is(err, postgres.ErrNotFound) {
		if err = noOrganization(organization); c.Operation().OperationID == "setOrganization" {
			err = nil
		}
	}
	return caller, err
}

// Each address may try so many credentials that turn out to be bad, each second and at once.
const badRate, badBurst = 20, 200

const firstCheckTimeout = 30 * time.Second

// authenticate charges the request's address for a credential before that costs a query. One that was good
// before is not charged, so that a flood from behind the same proxy does not lock its owner out. Requests
// that bring the same new credential at once share one charge and one query.
func (s *Server) authenticate(ctx context.Context, header, remote string) (resource.Caller, error) {
	digest := sha256.Sum256([]byte(header))
	check := func(ctx context.Context) (resource.Caller, error) {
		caller, err := s.auth.Authenticate(ctx, header)
		if err == nil {
			s.recognized.Add(digest, true)
		} else if failure.ReasonOf(err) == failure.Unauthenticated {
			s.recognized.Remove(digest)
		}
		return caller, err
	}
	if _, recognized := s.recognized.Get(digest); recognized || s.auth.IsOperatorToken(header) {
		return check(ctx)
	}
	address, _, _ := net.SplitHostPort(remote)
	shared, err, _ := s.firstChecks.Do(address+" "+header, func() (any, error) {
		// The others still want the answer if the first of them hangs up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), firstCheckTimeout)
		defer cancel()
		return s.charge(address, func() (resource.Caller, error) { return check(ctx) })
	})
	caller, _ := shared.(resource.Caller)
	return caller, err
}

// charge runs the check of a credential if the address may try one more, and gives the charge back unless it is bad.
func (s *Server) charge(address string, check func() (resource.Caller, error)) (resource.Caller, error) {
	now := time.Now()
	charge := s.limiter("credentials from "+address, min(s.Config.API.Rate, badRate), min(s.Config.API.Burst, badBurst)).ReserveN(now, 1)
	if charge.DelayFrom(now) > 0 {
		charge.CancelAt(now)
		return resource.Caller{}, failure.New(failure.RateLimited, "too many bad tokens have come from your address; try again in a second")
	}
	caller, err := check()
	if failure.ReasonOf(err) != failure.Unauthenticated {
		charge.CancelAt(now)
	}
	return caller, err
}

// allow checks a caller's role in an organization. To an outsider, its things do not exist.
func allow(caller resource.Caller, organization string, role resource.Access, notFound error) error {
	has := auth.RoleIn(caller, organization)
	if has == "" {
		return outsider{notFound}
	}
	return need(auth.Rank(has) >= auth.Rank(role), role)
}

func need(has bool, role resource.Access) error {
	if has {
		return nil
	}
	return failure.New(failure.Forbidden, "this needs the role %s", role)
}

func noOrganization(name string) error {
	return failure.New(failure.NotFound, "there is no organization %.60q; slipway whoami lists yours, and --org chooses one", name)
}

func (s *Server) tooFast() error {
	return failure.New(failure.RateLimited, "more than %g requests a second; slow down", s.Config.API.Rate)
}

func (s *Server) limiter(who string, perSecond float64, burst int) *rate.Limiter {
	known, _ := s.limits.Get(who)
	limiter, found := known.(*rate.Limiter)
	if !found {
		limiter = rate.NewLimiter(rate.Limit(perSecond), burst)
		s.limits.Add(who, limiter)
	}
	return limiter
}
