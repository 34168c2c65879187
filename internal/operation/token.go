package operation

import (
	"context"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/slipway/slipway/internal/model/contract"
	"github.com/slipway/slipway/internal/model/document"
	"github.com/slipway/slipway/internal/model/failure"
	"github.com/slipway/slipway/internal/model/resource"
	"github.com/slipway/slipway/internal/storage/postgres"
)

// IssueBootstrapToken gives a role of a cluster a token that hosts enrol with.
const IssueBootstrapToken = "IssueBootstrapToken"

// TokenInput is the input of IssueBootstrapToken.
type TokenInput struct {
	contract.Target

	Role string `json:"role"`
	// TTL is a duration such as 30m, or a number of seconds.
	TTL string `json:"ttl,omitempty"`
	// Renew extends the role's live token, if it has one, and does not revoke it.
	Renew bool `json:"renew,omitempty"`
}

func init() {
	register(Kind{
		Name: IssueBootstrapToken, Verb: "token", Input: reflect.TypeFor[TokenInput](), Role: resource.Editor,
		StartsFrom: notDeleting, Background: true, admit: admitToken,
	})
}

const maxTokenTTL = 7 * 24 * time.Hour

// ParseTokenTTL reads the life of a bootstrap token, which is a duration or a number of seconds. With no text, it is zero.
func ParseTokenTTL(text string, problems *document.Problems) time.Duration {
	ttl, err := time.ParseDuration(text)
	if seconds, notNumber := strconv.Atoi(text); notNumber == nil {
		ttl, err = time.Duration(min(seconds, 1<<30))*time.Second, nil
	}
	if text != "" && (err != nil || ttl < time.Second || ttl > maxTokenTTL) {
		problems.Add("ttl", "%q must be a duration from 1s to 168h, such as 30m", text)
	}
	return ttl
}

// CheckRole refuses a role that a cluster does not have.
func CheckRole(c postgres.Cluster, role string) error {
	var problems document.Problems
	if roles := c.Resolved.Roles(); !slices.Contains(roles, role) {
		problems.Add("role", "%s has no role %q%s", c.Name, role, document.Suggest(role, roles))
	}
	return failure.Refuse(problems)
}

func admitToken(_ context.Context, r *request) (decision, error) {
	in, problems := document.Decode[TokenInput](r.Input)
	r.setTarget(in.Target, &problems)
	ttl := ParseTokenTTL(in.TTL, &problems)
	return func(_ context.Context, _ *postgres.DB, c *postgres.Cluster) error {
		if err := r.withHosts(c); err != nil {
			return err
		}
		r.op.Acceptance.Role, r.op.Acceptance.TTL, r.op.Acceptance.Renew = in.Role, ttl, in.Renew
		return CheckRole(*c, in.Role)
	}, failure.Refuse(problems)
}
